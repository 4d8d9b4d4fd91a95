import { expect, test } from "vitest";
import { createPacer } from "../../../lib/runtime/pacing.ts";

const NOW = 1_000_000;
const wake = { loop: "machine", name: "a" };
const paced = { ...wake, isPaced: true };
const delays = (pace, count, now = NOW) => Array.from({ length: count }, () => (pace(paced, now).at ?? now) - now);

test("a hundred go at once, and the rest at 40 a second", () => {
  const all = delays(createPacer(), 500);
  expect(all.filter((ms) => ms === 0)).toHaveLength(100);
  expect(all.at(-1)).toBe(10_000);
});

test("the burst comes back with time", () => {
  const pace = createPacer();
  delays(pace, 500);
  expect(delays(pace, 100, NOW + 12_500)).toEqual(Array(100).fill(0));
});

test("what is urgent, or has a time of its own, waits behind nothing", () => {
  const pace = createPacer();
  delays(pace, 500);
  expect(pace(wake, NOW)).toEqual(wake);
  expect(pace({ ...paced, at: NOW + 1 }, NOW)).toEqual({ ...wake, at: NOW + 1 });
});

test("no wait is longer than a timer can be", () => {
  expect(delays(createPacer(), 50_000).at(-1)).toBeLessThanOrEqual(900_000);
});
