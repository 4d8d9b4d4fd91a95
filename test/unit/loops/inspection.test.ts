import { expect, test } from "vitest";
import { isThorough } from "../../../lib/loops/inventory/inspect.ts";

const step = { cluster: { name: "east" }, host: { sweepSeconds: 60 } };
const healthy = (count) => Array(count).fill({ status: {} });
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

test("while a status check fails, they are read every minute", () => {
  const impaired = { status: { impairedSince: "2026-01-01T00:00:00Z" } };
  expect(thoroughMinutes([...healthy(4999), impaired])).toHaveLength(15);
});
