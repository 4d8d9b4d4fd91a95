import { type ChildProcess, fork } from "node:child_process";
import { availableParallelism } from "node:os";
import type { Plugin } from "esbuild";
import pMap from "p-map";
import { node24Path } from "../tools/index.ts";
import { bundle } from "./bundle.ts";
import type { CrashPoint } from "./crashes.ts";
import type { Job, Report } from "./worker.ts";

/** Nearly all that a run allocates dies young, no pause matters, and each core already has a process of its own. */
const GC_FLAGS = [
  "--max-semi-space-size=64",
  "--initial-old-space-size=2048",
  "--no-incremental-marking",
  "--no-flush-bytecode",
  "--single-threaded-gc",
];

export interface Pool {
  /** Hands each report over as it comes. */
  run<J extends Job>(jobs: Iterable<J>, onReport: (report: Report, job: J) => void): Promise<void>;
  stop(): Promise<void>;
}

/**
 * Processes that run seeds and crash points. They run a bundle, which spares them a loader's wrappers, and which an
 * edit during a long run does not reach.
 */
export async function startPool(size = availableParallelism(), plugins: Plugin[] = []): Promise<Pool> {
  // Lambda's Node is also the faster one. Any other will do.
  const execPath = await node24Path().catch(() => process.execPath);
  const { file, remove } = await bundle("sandbox/simulation/worker.ts", plugins);
  const env = { ...process.env, AWS_EC2_METADATA_DISABLED: "true", CDK_DISABLE_CLI_TELEMETRY: "true" };
  const started: ChildProcess[] = [];
  const idle: ChildProcess[] = [];

  function start(): ChildProcess {
    const child = fork(file, { env, execPath, execArgv: GC_FLAGS });
    started.push(child);
    return child;
  }

  const perform = (job: Job): Promise<Report> =>
    new Promise((resolve) => {
      const child = idle.pop() ?? start();
      const onExit = (code: number | null): void => resolve({ failure: `its process ended with code ${code}` });
      child.once("exit", onExit);
      child.once("message", (report: Report) => {
        child.off("exit", onExit);
        idle.push(child);
        resolve(report);
      });
      child.send(job);
    });

  return {
    async run(jobs, onReport) {
      await pMap(jobs, async (job) => onReport(await perform(job), job), { concurrency: size });
    },
    async stop() {
      for (const child of started) child.kill();
      await remove();
    },
  };
}

/**
 * Plays a scenario once for each of these sides of each of its writes. Between two writes that a step makes in a row,
 * a crash after the first is a crash before the second, and is played once.
 */
export async function crashEverywhere(
  pool: Pool,
  scenario: string,
  sides: CrashPoint["side"][] = ["before", "after"],
): Promise<{ points: number; failures: string[] }> {
  const writes: string[] = [];
  const successors: number[] = [];
  const failures: string[] = [];
  await pool.run([{ scenario }], (report) => {
    writes.push(...(report.writes ?? []));
    if (sides.includes("after")) successors.push(...(report.successors ?? []));
    if (report.failure) failures.push(`with no crash: ${report.failure}`);
  });
  const jobs = writes
    .flatMap((_, write) => sides.map((side) => ({ scenario, crash: { side, write } })))
    .filter(({ crash: { side, write } }) => side !== "before" || !successors.includes(write));
  await pool.run(jobs, ({ failure }, { crash: { side, write } }) => {
    if (failure) failures.push(`${side}:${write} (${writes[write]}): ${failure}`);
  });
  return { points: writes.length * sides.length, failures };
}

export function* seedsFrom(first: number, count: number): Generator<{ seed: number }> {
  for (let seed = first; seed < first + count; seed++) yield { seed };
}
