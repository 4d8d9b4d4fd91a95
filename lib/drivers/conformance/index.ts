import { about, type Bench, benchOf } from "./bench.ts";
import { errorChecks } from "./errors.ts";
import { isolationChecks } from "./isolation.ts";
import { lifeCycleChecks } from "./life-cycle.ts";
import { offeringsChecks } from "./offerings.ts";
import { stateChecks } from "./state.ts";
import type { SetUp } from "./subject.ts";

export interface ConformanceCheck {
  name: string;
  /** Rejects, saying what the driver did wrong. `skipped` says why the check does not apply. */
  run(): Promise<{ skipped?: string }>;
}

async function cleanUp({ own }: Bench): Promise<void> {
  for (const instance of await own.live()) await own.remove(about(instance));
}

/** What every driver must do, as plain functions for any test runner. Run them one at a time if they share a cloud. */
export function conformanceChecks<Spec>(setUp: SetUp<Spec>): ConformanceCheck[] {
  const checks = { ...lifeCycleChecks, ...errorChecks, ...stateChecks, ...isolationChecks, ...offeringsChecks };
  return Object.entries(checks).map(([name, check]) => ({
    name,
    async run() {
      const bench = benchOf(await setUp());
      const skipped = await check(bench).catch(async (failure: unknown) => {
        // The check's own failure says more than that of a broken driver's clean-up.
        await cleanUp(bench).catch(() => undefined);
        throw failure;
      });
      if (typeof skipped === "string") return { skipped };
      await cleanUp(bench);
      return {};
    },
  }));
}
