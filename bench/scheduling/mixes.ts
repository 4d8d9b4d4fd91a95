import type { InstanceType } from "../../lib/api/offerings.ts";
import { createDice } from "../../sandbox/simulation/random.ts";
import { figure, type Row, sum } from "../figures.ts";
import { DAEMONS, MIXES, mixOf } from "./apps.ts";
import { type App, type DataFiles, isGeneralPurpose, isSixthGeneration, readCatalog } from "./data.ts";
import { droverPlanner } from "./drover-planner.ts";
import { karpenterModel } from "./karpenter-model.ts";
import { type Machine, type Outcome, type Planner, runUntilBound } from "./scheduler-model.ts";

const SEEDS = [1, 2, 3];

const mean = (values: number[]): number => sum(values) / values.length;

function meanOutcome(planner: Planner, apps: App[]): Outcome {
  let first: Machine[] | undefined;
  const plannedOnce: Planner = (pending, nodes) => {
    if (nodes.length > 0) return planner(pending, nodes);
    first ??= planner(pending, nodes);
    return first;
  };
  // One pod more or less matters most in a small mix. One time in four, a plan's Nodes turn Ready together.
  const orders = [...Array(sum(apps.map(({ replicas }) => replicas)) > 200 ? 4 : 12).keys()];
  const outcomes = orders.map((order) =>
    runUntilBound(plannedOnce, apps, DAEMONS, order % 4 === 0, createDice(order, "order")),
  );
  return { cost: mean(outcomes.map(({ cost }) => cost)), stranded: mean(outcomes.map(({ stranded }) => stranded)) };
}

export function compareOn(types: InstanceType[], apps: App[]): { ratio: number; ours: Outcome; theirs: Outcome } {
  const ours = meanOutcome(droverPlanner(types, DAEMONS), apps);
  const theirs = meanOutcome(karpenterModel(types, DAEMONS), apps);
  return { ratio: ours.cost / theirs.cost, ours, theirs };
}

export async function* mixRows({ catalog }: DataFiles): AsyncGenerator<Row> {
  if (!catalog) return yield { work: "Generated mixes are left out: they need --catalog", figures: [] };
  const all = readCatalog(catalog);
  const catalogs = [all.filter(isSixthGeneration), all.filter(isGeneralPurpose)];
  const ratios: number[] = [];
  for (const pods of [20, 200, 2000]) {
    for (const hasSpread of [false, true]) {
      const runs = Object.entries(MIXES).flatMap(([name, draw]) =>
        SEEDS.flatMap((seed) =>
          catalogs.map((types) => compareOn(types, mixOf(draw, pods, hasSpread, createDice(seed, `${name} ${pods}`)))),
        ),
      );
      ratios.push(...runs.map(({ ratio }) => ratio));
      yield {
        work: `${runs.length} mixes of ${pods} pods ${hasSpread ? "with" : "without"} spread rules`,
        figures: [
          figure("cost over the model of Karpenter's, mean", mean(runs.map(({ ratio }) => ratio)), "times"),
          figure("in the worst mix", Math.max(...runs.map(({ ratio }) => ratio)), "times"),
          figure("pods that wait for a second plan", 100 * mean(runs.map(({ ours }) => ours.stranded)), "%"),
          figure("and in the model of Karpenter", 100 * mean(runs.map(({ theirs }) => theirs.stranded)), "%"),
        ],
      };
    }
  }
  yield {
    work: `All ${ratios.length} mixes`,
    figures: [
      figure("cost over the model of Karpenter's, mean", mean(ratios), "times", 0.9),
      figure("in the worst mix", Math.max(...ratios), "times", 1.02),
    ],
  };
}
