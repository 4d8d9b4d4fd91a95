import { type CrashPoint, playScenario, type Story } from "./crashes.ts";
import { type Counts, runSeed } from "./schedule/index.ts";
import { scenarioNamed, type TopicName } from "./topics/index.ts";

export type Job = { seed: number; topic?: TopicName } | { scenario: string; crash?: CrashPoint };

export interface Report extends Partial<Story> {
  failure?: string;
  /** Of a seed. */
  totals?: Counts;
  happenings?: Counts;
}

async function perform(job: Job): Promise<Report> {
  return "seed" in job ? runSeed(job.seed, { topic: job.topic }) : playScenario(scenarioNamed(job.scenario), job.crash);
}

// A process of pool.ts. It is sent one job at a time, and ends when its parent disconnects.
process.on("message", async (job: Job) => {
  const report = await perform(job).catch((error: unknown) => ({
    failure: error instanceof Error ? error.message : String(error),
  }));
  if (process.connected) process.send?.(report);
});
