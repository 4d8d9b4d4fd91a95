import { z } from "zod";
import { type Counts, runSeed } from "./schedule/index.ts";

export type SeedResult = { seed: number; failure: string } | { seed: number; totals: Counts; happenings: Counts };

// A child of main.ts. It is sent one seed at a time, and ends when its parent disconnects.
process.on("message", async (message) => {
  const seed = z.int().parse(message);
  const result: SeedResult = await runSeed(seed).then(
    (counts) => ({ seed, ...counts }),
    (error: unknown) => ({ seed, failure: error instanceof Error ? error.message : String(error) }),
  );
  if (process.connected) process.send?.(result);
});
