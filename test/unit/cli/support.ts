import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { main } from "../../../lib/cli/main.ts";

/** Writes a file that lasts for this test, and gives its path. */
export function saved(content, name = "file.yaml") {
  const folder = mkdtempSync(join(tmpdir(), "drover-cli-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** Runs the command line in this process, which is a second cheaper than starting one. */
export async function run(...args) {
  const [out, err] = [[], []];
  const listeners = process.stdout.listeners("error");
  const spies = [
    vi.spyOn(console, "log").mockImplementation((line) => out.push(line)),
    vi.spyOn(console, "error").mockImplementation((line) => err.push(line)),
  ];
  try {
    return { code: await main(args), stdout: out.join("\n"), stderr: err.join("\n") };
  } finally {
    for (const spy of spies) spy.mockRestore();
    for (const added of process.stdout.listeners("error").filter((each) => !listeners.includes(each)))
      process.stdout.off("error", added);
    process.exitCode = undefined;
  }
}
