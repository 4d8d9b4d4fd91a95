import { LABEL } from "../../lib/api/names.ts";
import type { InstanceType } from "../../lib/api/offerings.ts";
import { remembered } from "../../lib/primitives/lists.ts";
import { planMachines } from "../../lib/scheduling/plan.ts";
import { type PodShape, shapeOfTemplate } from "../../lib/scheduling/shape.ts";
import type { PodCount } from "../../lib/scheduling/types.ts";
import { templateOf } from "./apps.ts";
import { type App, poolOf } from "./data.ts";
import type { Planner } from "./scheduler-model.ts";

/** Drover's planner, in the terms of the models. Each machine is of its planned type. */
export function droverPlanner(types: InstanceType[], daemons: App[]): Planner {
  const shapes = new Map<App, PodShape>();
  const shapeOf = (app: App): PodShape => remembered(shapes, app, () => shapeOfTemplate("default", templateOf(app)));
  const countsOf = (apps: Map<App, number>): PodCount[] =>
    [...apps].map(([app, count]) => ({ shape: shapeOf(app), count }));
  return (pending, nodes) =>
    planMachines({
      pending: countsOf(pending),
      nodes: nodes.map(({ type, zone, apps }, i) => ({
        name: `node-${i}`,
        labels: { [LABEL.zone]: zone },
        taints: [],
        pods: [...countsOf(apps), ...daemons.map((app) => ({ shape: shapeOf(app), count: 1 }))],
        allocatable: type.allocatable,
      })),
      daemonSets: daemons.map(shapeOf),
      pools: [poolOf(types)],
    }).machines.flatMap(({ instanceTypes: [planned], zone }) =>
      types.filter(({ name }) => name === planned?.name).map((type) => ({ type, zone })),
    );
}
