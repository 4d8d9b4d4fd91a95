import { setTimeout as delay } from "node:timers/promises";

/**
 * Runs `check` until it no longer throws, and returns what it returned. The limit only ends a test that has failed.
 * Most checks start kubectl, so they rest for longer than they run, and leave the processor to what they wait for.
 */
export async function eventually(check, timeout = 120_000, longestRestMs = 1000) {
  const deadline = Date.now() + timeout;
  for (;;) {
    const from = Date.now();
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await delay(Math.min(longestRestMs, 200 + 3 * (Date.now() - from)));
  }
}
