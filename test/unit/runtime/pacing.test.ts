import { expect, test } from "vitest";
import { createDamper, createPacer } from "../../../lib/runtime/pacing.ts";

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

test("of a storm for one key, three a second go at once and one more covers the rest", () => {
  const damp = createDamper();
  const storm = (each, now) => Array.from({ length: 50 }, () => damp({ ...each, isDamped: true }, now)).flat();
  expect(storm(wake, NOW).map(({ slotMs }) => slotMs)).toEqual([undefined, undefined, undefined, 1000]);
  expect(storm(wake, NOW + 999)).toEqual([]);
  expect(storm({ ...wake, slotMs: 5000 }, NOW)).toHaveLength(1);
  expect(storm(wake, NOW + 1000)).toHaveLength(4);
  expect(damp(wake, NOW + 1000)).toEqual([wake]);
});
