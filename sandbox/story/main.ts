import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command } from "commander";
import { exitCodeOf } from "../../lib/cli/exit-code.ts";
import { folder } from "../command/arguments.ts";
import { DEFAULT_DIR } from "../command/index.ts";
import { directions, shellWord, withSandbox } from "../live/up.ts";
import { kubernetesTools, ToolsUnavailable } from "../tools/index.ts";
import { tell } from "./tell.ts";

interface Flags {
  stay?: boolean;
  dir?: string;
}

/** `npm start`. Resolves to its exit code. */
export async function main(args: string[]): Promise<number> {
  const program = new Command("npm start --")
    .description("Starts a sandbox, and shows pods get machines in an empty cluster and survive a spot warning.")
    .option("--stay", "keep the sandbox up afterwards, until Ctrl-C")
    .option("--dir <dir>", `the sandbox's folder (default: ${DEFAULT_DIR} with --stay, else a temporary one)`, folder)
    .exitOverride()
    .action(start);
  return program.parseAsync(args, { from: "user" }).then(() => 0, exitCodeOf);
}

async function start(flags: Flags): Promise<void> {
  try {
    await kubernetesTools({ onProgress: console.error });
  } catch (error) {
    if (!(error instanceof ToolsUnavailable)) throw error;
    return tellInMemory(error.message, flags);
  }

  const temporary = flags.stay || flags.dir ? undefined : await mkdtemp(join(tmpdir(), "drover-story-"));
  const dir = temporary ?? resolve(flags.dir ?? DEFAULT_DIR);
  console.log("Starting a real etcd, API server, controller manager and scheduler, and Drover on a simulated AWS.");
  await withSandbox(
    { dir, clusters: [{ name: "demo" }], bootSeconds: 1, sweepSeconds: 5 },
    async (sandbox, stopped) => {
      const { realStage } = await import("./real-stage.ts");
      console.log(`Up after ${process.uptime().toFixed(1)} s. The functions log to ${sandbox.logFile}.`);
      await tell(realStage(sandbox));
      if (!flags.stay) return console.log("\nTo look around afterwards: npm start -- --stay");

      const where = flags.dir ? ` --dir ${shellWord(dir)}` : "";
      console.log(`\nThe sandbox stays up until Ctrl-C. In another terminal:\n\n${directions(sandbox)}`);
      console.log(`  node bin/drover.js sandbox state${where}`);
      await stopped;
    },
  );
  // After a failure it stays, with the logs.
  if (temporary) await rm(temporary, { recursive: true, force: true });
}

async function tellInMemory(cause: string, { stay }: Flags): Promise<void> {
  console.log(`There is no real control plane to be had. ${cause}\n`);
  console.log("So this story plays on the simulation's in-memory API server, and its times are simulated too.");
  const { simulatedStage } = await import("./simulated-stage.ts");
  await tell(await simulatedStage());
  if (stay) console.log("\nIt cannot stay up: kubectl cannot reach an in-memory API server.");
}
