import { ANNOTATION, LABEL, TAINT } from "../../../../lib/api/names.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import { hasDroversCordon, recordOn } from "./members.ts";
import { hasTaint } from "./taints.ts";

export function* disruptionDifferences(cluster: SimulatedCluster): Generator<string> {
  for (const machine of cluster.machines.list()) {
    const { name } = machine.metadata;
    const { stage = "", reason, blocker } = recordOn(machine) ?? {};
    if (/Held|Draining/.test(stage)) yield `${name} is ${stage} for ${reason} (${blocker?.message})`;
    for (const taint of machine.spec.nodeTemplate?.taints ?? []) {
      if (!hasTaint(cluster.nodeOf(machine), taint)) yield `${name}'s Node lacks ${taint.key} (${blocker?.message})`;
    }
  }
}

/** Every planned disruption ends, and leaves no mark. Only one that has yet to begin may wait for a window or a pause. */
export function* disruptionLeaks(cluster: SimulatedCluster): Generator<string> {
  const kept = new Set<string | undefined>();
  for (const machine of cluster.machines.list()) {
    const { name, labels, annotations } = machine.metadata;
    const recorded = recordOn(machine);
    const { paused, maintenanceWindows } = cluster.deployments.get(labels?.[LABEL.deployment] ?? "")?.spec ?? {};
    const poolWindows = cluster.pools.get(labels?.[LABEL.pool] ?? "")?.spec.maintenanceWindows;
    if (recorded?.stage === "Pending" && (paused || maintenanceWindows || poolWindows)) continue;
    kept.add(machine.spec.providerID);
    if (recorded) yield `${name} keeps the disruption ${annotations?.[ANNOTATION.disruption]}`;
    else if (machine.status.disruption)
      yield `${name} stays, and says that it goes for ${machine.status.disruption.reason}`;
  }
  for (const node of cluster.nodes.list()) {
    const { name, annotations } = node.metadata;
    if (!kept.has(node.spec.providerID) && !annotations?.[ANNOTATION.retained]) continue;
    if (hasDroversCordon(node)) yield `${name} keeps the cordon of a disruption`;
    if (node.spec.taints?.some(({ key }) => key === TAINT.outdated)) yield `${name} keeps the taint ${TAINT.outdated}`;
  }
}
