import { expect, test } from "vitest";
import { holds } from "../../../bench/figures.ts";
import { rolloutFigures } from "../../../bench/rollout.ts";

test("a rollout of 50 machines at 10% takes at most 1.25 times its boots and drains, and moves each pod once", async () => {
  expect((await rolloutFigures(50)).filter((figure) => !holds(figure))).toEqual([]);
});
