import { kubernetesTools, ToolsUnavailable } from "../../../sandbox/tools/index.ts";

/**
 * Finds or installs a tool, for `describe.skipIf(!tool)`. In CI a tool that cannot be had fails the file; elsewhere
 * the result is undefined, and the reason is printed.
 */
export async function toolOrSkip(find) {
  try {
    return await find({ onProgress: (message) => process.stderr.write(`${message}\n`) });
  } catch (error) {
    const inCi = !["", "0", "false"].includes(process.env.CI ?? "");
    if (inCi || !(error instanceof ToolsUnavailable)) throw error;
    process.stderr.write(`\n${"!".repeat(100)}\nTESTS ARE SKIPPED. ${error.message}\n${"!".repeat(100)}\n\n`);
    return undefined;
  }
}

export const tools = await toolOrSkip(kubernetesTools);
