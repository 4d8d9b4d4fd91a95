import { fork } from "node:child_process";
import { availableParallelism } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import type { CrashPoint, RunOptions } from "./crashes.ts";
import type { Counts } from "./schedule/index.ts";
import type { SeedResult } from "./worker.ts";

Object.assign(process.env, { AWS_EC2_METADATA_DISABLED: "true", CDK_DISABLE_CLI_TELEMETRY: "true" });

const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Use a whole number from ${least} to ${most}.`);
};

function crashPoint(text: string): CrashPoint {
  const [, side, write] = /^(before|after):(\d+)$/.exec(text) ?? [];
  if (side === "before" || side === "after") return { side, write: Number(write) };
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
  .addOption(new Option("--scenario <name>", "crash one scenario at every write").conflicts(["seeds", "from"]))
  .option("--crash <point>", "with --scenario: replay one crash point, with a trace", crashPoint)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse();
const options = program.opts<{
  seeds: number;
  from: number;
  jobs: number;
  seed?: number;
  scenario?: string;
  crash?: CrashPoint;
}>();

async function replay(
  run: (options: RunOptions & { narrate(text: string): void }) => Promise<unknown>,
): Promise<boolean> {
  const { trace } = await import("./trace.ts");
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

async function runScenario(name: string, crash: CrashPoint | undefined): Promise<boolean> {
  const [{ scenarios }, { crashEverywhere, playScenario }] = await Promise.all([
    import("./scenarios.ts"),
    import("./crashes.ts"),
  ]);
  const scenario = Object.hasOwn(scenarios, name) ? scenarios[name] : undefined;
  if (!scenario)
    return program.error(`error: there is no scenario "${name}". Use one of: ${Object.keys(scenarios).join(", ")}.`);
  if (crash) return replay((run) => playScenario(scenario, crash, run));
  const { points, failures } = await crashEverywhere(scenario);
  console.log([...failures, `${points} crash points, ${failures.length} failed`].join("\n"));
  return failures.length === 0;
}

async function runSeeds({ seeds, from, jobs }: typeof options): Promise<boolean> {
  const startedAt = Date.now();
  const totals: Counts = {};
  const happenings: Counts = {};
  const add = (sum: Counts, counts: Counts): void => {
    for (const [name, count] of Object.entries(counts)) sum[name] = (sum[name] ?? 0) + count;
  };
  let [next, done, failed] = [from, 0, 0];

  const work = (): Promise<void> =>
    new Promise((resolve, reject) => {
      const child = fork(new URL("./worker.ts", import.meta.url), {
        execArgv: [...process.execArgv, "--max-semi-space-size=64"],
      });
      const feed = (): void => void (next < from + seeds ? child.send(next++) : child.disconnect());
      child.on("message", (result: SeedResult) => {
        if ("failure" in result) {
          failed++;
          console.log(`seed ${result.seed} failed: ${result.failure}`);
        } else {
          add(totals, result.totals);
          add(happenings, result.happenings);
        }
        if (++done % 500 === 0 && done < seeds) console.log(`${done} of ${seeds} seeds, ${failed} failed`);
        feed();
      });
      child.on("exit", (code) => (code === 0 ? resolve() : reject(new Error(`a worker ended with code ${code}`))));
      feed();
    });
  await Promise.all(Array.from({ length: Math.min(jobs, seeds) }, work));

  const table = (counts: [string, number][]): string =>
    counts.map(([name, count]) => `${Math.round(count).toLocaleString("en-US").padStart(12)}  ${name}`).join("\n");
  console.log(`${table(Object.entries(happenings).sort())}\n\n${table(Object.entries(totals))}\n`);
  console.log(
    `${seeds} seeds from ${from} in ${Math.round((Date.now() - startedAt) / 1000)} s: ${seeds - failed} passed, ${failed} failed`,
  );
  if (failed > 0) console.log("Replay one with: npm run sim -- --seed SEED");
  return failed === 0;
}

async function main({ seed, scenario, crash }: typeof options): Promise<boolean> {
  if (scenario !== undefined) return runScenario(scenario, crash);
  if (crash) return program.error("error: --crash needs --scenario");
  if (seed === undefined) return runSeeds(options);
  const { runSeed } = await import("./schedule/index.ts");
  return replay((run) => runSeed(seed, run));
}

process.exitCode = (await main(options)) ? 0 : 1;
