import { disruptionPolicy } from "../../manifests.ts";
import type { Stage } from "../../schedule/stage.ts";
import { schedule as controlPlane } from "../control-plane/schedule.ts";
import type { Schedule } from "../topic.ts";
import { upgradeSchedule } from "../upgrades/schedule.ts";
import { obstacles, reasons } from "./incidents.ts";
import { anyHoldTimeout, anyNeighbour, anyPolicy } from "./specs.ts";

const NEIGHBOURS = ["batch", "edge"];

/** No hold is lifted here: each ends by itself, or at its timeout. */
function mend(stage: Stage): void {
  const { cluster, dice } = stage;
  const budgets = cluster.policies.get("cluster")?.spec.budgets?.filter(({ machines }) => machines !== 0);
  if (budgets) cluster.apply(disruptionPolicy({ budgets }));
  for (const { metadata, spec } of cluster.deployments.list()) {
    if (spec.template.spec.holdTimeout === "24h")
      cluster.deployments.patch(metadata.name, { spec: anyHoldTimeout(dice) });
    // A drain for a taint never deletes a pod, so a budget that allows no eviction waits for a person.
    if (spec.template.spec.nodeTemplate?.taints?.length) for (const each of cluster.workloads) each.setMinAvailable(0);
  }
  upgradeSchedule.mend?.(stage);
  controlPlane.mend?.(stage);
}

export const disruptionSchedule: Schedule = {
  isAlone: true,
  begin(stage) {
    const { sim, cluster, dice } = stage;
    sim.aws.commands.timings.upgradeMs = dice.pick([1000, 10_000]);
    cluster.classes.patch("general", { spec: { providerSpec: { capacityType: "SpotWithFallback" } } });
    cluster.deployments.patch("workers", { spec: { replicas: dice.between(1, 3), ...anyHoldTimeout(dice) } });
    cluster.apply(...NEIGHBOURS.slice(0, dice.between(1, 2)).map((name) => anyNeighbour(dice, name)));
    if (dice.chance(0.7)) cluster.apply(anyPolicy(dice));
    if (dice.chance(0.08)) controlPlane.begin?.(stage);
    const minAvailable = dice.pick([undefined, 1]);
    cluster.runWorkload({ name: "single", replicas: 1, deployment: true, minAvailable, graceSeconds: 2 });
  },
  openings: reasons,
  incidents: { ...reasons, ...obstacles },
  mend,
  tearDown: controlPlane.tearDown,
};
