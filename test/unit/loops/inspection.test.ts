import { expect, test } from "vitest";
import { isThorough } from "../../../lib/loops/inventory/inspect.ts";

const step = { cluster: { name: "east" }, host: { sweepSeconds: 60 } };
const healthy = (count) => Array(count).fill({ metadata: {}, status: {} });
const thoroughMinutes = (machines) =>
  Array.from({ length: 15 }, (_, minute) => minute).filter((minute) => isThorough(step, machines, minute * 60_000));

test.each([
  [1, 1],
  [1000, 1],
  [3000, 3],
  [4001, 5],
])("the status checks of %i machines are read every %i minutes", (count, every) => {
  const minutes = thoroughMinutes(healthy(count));
  expect(minutes).toEqual(Array.from({ length: 15 / every }, (_, turn) => minutes[0] + turn * every));
});

test("no turn falls between two passes, at whatever second they run, though every other is 5 s late", () => {
  for (let second = 0; second < 60; second++) {
    const passes = Array.from({ length: 13 }, (_, minute) => (minute * 60 + second + (minute % 2) * 5) * 1000);
    const turns = passes.map((now) => (isThorough(step, healthy(3000), now) ? "x" : "-")).join("");
    expect(turns).not.toMatch(/-{4}/);
  }
});

test.each([
  [{}, 15],
  [{ annotations: { "drover.io/paused": "" } }, 3],
  [{ deletionTimestamp: "2026-01-01T00:00:00Z" }, 3],
])("while the check of a machine with %j fails, they are read in %i of 15 minutes", (metadata, minutes) => {
  const impaired = { metadata, status: { impairedSince: "2026-01-01T00:00:00Z" } };
  expect(thoroughMinutes([...healthy(4999), impaired])).toHaveLength(minutes);
});
