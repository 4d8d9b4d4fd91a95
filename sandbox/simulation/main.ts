import { availableParallelism } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import { type CrashPoint, playScenario, type RunOptions } from "./crashes.ts";
import { crashEverywhere, type Pool, seedsFrom, startPool } from "./pool.ts";
import { addCounts, type Counts, runSeed } from "./schedule/index.ts";
import { scenarioNamed, scenarios, type TopicName, topicsByName } from "./topics/index.ts";
import { trace } from "./trace.ts";

Object.assign(process.env, { AWS_EC2_METADATA_DISABLED: "true", CDK_DISABLE_CLI_TELEMETRY: "true" });

const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Use a whole number from ${least} to ${most}.`);
};

function crashPoint(text: string): CrashPoint {
  const [, side, write] = /^(before|after|twin):(\d+)$/.exec(text) ?? [];
  if (side === "before" || side === "after" || side === "twin") return { side, write: Number(write) };
  throw new InvalidArgumentError("Write it as the failure does, such as after:12.");
}

const program = new Command("npm run sim --")
  .description("Runs Drover's real functions through seeded fault schedules, on a virtual clock.")
  .option("--seeds <count>", "how many seeds to run", wholeNumber(1, 1e7), 200)
  .option("--from <seed>", "the first of them", wholeNumber(0, 1e9), 1)
  .option("--jobs <count>", "how many processes to use", wholeNumber(1, 256), availableParallelism())
  .addOption(
    new Option("--seed <seed>", "replay one seed, with a trace")
      .argParser(wholeNumber(0, 1e9))
      .conflicts(["seeds", "from", "scenario"]),
  )
  .addOption(
    new Option("--topic <name>", "give every seed this topic, in place of the one that its number picks")
      .choices(Object.keys(topicsByName))
      .conflicts("scenario"),
  )
  .addOption(
    new Option("--scenario <name>", "crash one scenario, or all, at every write")
      .choices([...Object.keys(scenarios), "all"])
      .conflicts(["seeds", "from"]),
  )
  .option("--crash <point>", "with --scenario: replay one crash point, with a trace", crashPoint)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse();
const options = program.opts<{
  seeds: number;
  from: number;
  jobs: number;
  seed?: number;
  topic?: TopicName;
  scenario?: string;
  crash?: CrashPoint;
}>();

async function replay(
  run: (options: RunOptions & { narrate(text: string): void }) => Promise<unknown>,
): Promise<boolean> {
  let say = (_: string): void => {};
  try {
    await run({
      prepare(sim) {
        say = trace(sim, console.log);
      },
      narrate: (text) => say(text),
    });
    say("passed");
    return true;
  } catch (error) {
    say(`FAILED: ${error instanceof Error && (error.name === "SimulationFailure" ? error.message : error.stack)}`);
    return false;
  }
}

async function runScenarios(pool: Pool, names: string[]): Promise<boolean> {
  let [total, failed] = [0, 0];
  for (const name of names) {
    const { points, failures } = await crashEverywhere(pool, name, ["before", "after", "twin"]);
    console.log([...failures, `${name}: ${points} crash points, ${failures.length} failed`].join("\n"));
    total += points;
    failed += failures.length;
  }
  if (names.length > 1) console.log(`${total} crash points in ${Math.round(process.uptime())} s, ${failed} failed`);
  return failed === 0;
}

async function runSeeds(pool: Pool, from: number, seeds: number, topic?: TopicName): Promise<boolean> {
  const totals: Counts = {};
  const happenings: Counts = {};
  let [done, failed] = [0, 0];
  const jobs = [...seedsFrom(from, seeds)].map((job) => ({ ...job, topic }));
  await pool.run(jobs, (report, { seed }) => {
    if (report.failure) {
      failed++;
      console.log(`seed ${seed} failed: ${report.failure}`);
    }
    addCounts(totals, report.totals);
    addCounts(happenings, report.happenings);
    if (++done % 250 === 0 && done < seeds) console.log(`${done} of ${seeds} seeds, ${failed} failed`);
  });

  const table = (counts: [string, number][]): string =>
    counts.map(([name, count]) => `${Math.round(count).toLocaleString("en-US").padStart(12)}  ${name}`).join("\n");
  console.log(`${table(Object.entries(happenings).sort())}\n\n${table(Object.entries(totals).sort())}\n`);
  console.log(
    `${seeds} seeds from ${from} in ${Math.round(process.uptime())} s: ${seeds - failed} passed, ${failed} failed`,
  );
  if (failed > 0) console.log(`Replay one with: npm run sim -- ${topic ? `--topic ${topic} ` : ""}--seed SEED`);
  return failed === 0;
}

async function main({ seed, seeds, from, jobs, topic, scenario, crash }: typeof options): Promise<boolean> {
  if (crash) {
    if (!scenario || scenario === "all")
      return program.error("error: --crash needs --scenario, with one scenario's name");
    return replay((run) => playScenario(scenarioNamed(scenario), crash, run));
  }
  if (seed !== undefined) return replay((run) => runSeed(seed, { ...run, topic }));

  const pool = await startPool(jobs);
  try {
    if (!scenario) return await runSeeds(pool, from, seeds, topic);
    return await runScenarios(pool, scenario === "all" ? Object.keys(scenarios) : [scenario]);
  } finally {
    await pool.stop();
  }
}

process.exitCode = (await main(options)) ? 0 : 1;
