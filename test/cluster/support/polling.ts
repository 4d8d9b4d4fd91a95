import { vi } from "vitest";

/** Runs `check` until it no longer throws, and returns what it returned. The limit only ends a test that has failed. */
export function eventually(check, timeout = 120_000) {
  return vi.waitFor(check, { timeout, interval: 200 });
}
