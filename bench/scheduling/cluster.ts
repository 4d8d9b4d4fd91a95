import { setTimeout as delay } from "node:timers/promises";
import pMap from "p-map";
import { readStorage } from "../../lib/actions/provision-reads.ts";
import type { InstanceType } from "../../lib/api/offerings.ts";
import { resourcesOf } from "../../lib/api/quantity.ts";
import { type Kube, PARALLEL } from "../../lib/kube/client.ts";
import { Namespaces, Nodes } from "../../lib/kube/kinds.ts";
import { CSINodes, type SchedulingPod, SchedulingPods } from "../../lib/kube/scheduling.ts";
import { iso } from "../../lib/primitives/clock.ts";
import { groupBy } from "../../lib/primitives/lists.ts";
import { nodeLabelsOf } from "../../lib/scheduling/coming.ts";
import { planMachines } from "../../lib/scheduling/plan.ts";
import { HOSTNAME } from "../../lib/scheduling/selectors.ts";
import { groupByShape, type PodShape } from "../../lib/scheduling/shape.ts";
import type { Plan, PlannedMachine, PlanPool } from "../../lib/scheduling/types.ts";
import { attachLimitsOf } from "../../lib/scheduling/volumes.ts";

// Plans for a real API server and scheduler, with Nodes that have no kubelet.

export interface Purchase extends Pick<PlannedMachine, "zone" | "capacityType"> {
  name: string;
  pool: PlanPool;
  type: InstanceType;
}

const ready = (): { type: string; status: string; lastHeartbeatTime: string }[] => [
  { type: "Ready", status: "True", lastHeartbeatTime: iso(Date.now()) },
];

/** The Node takes no pod until `open`. */
export async function register(kube: Kube, { name, pool, type, ...place }: Purchase): Promise<void> {
  const drivers = Object.entries(type.volumeLimits ?? {}).map(([driver, count]) => ({
    name: driver,
    nodeID: name,
    allocatable: { count },
  }));
  if (drivers.length > 0) await kube.create(CSINodes, { metadata: { name }, spec: { drivers } });
  const allocatable = Object.fromEntries(
    Object.entries(type.allocatable).map(([key, amount]) => [key, `${amount}${key === "cpu" ? "m" : ""}`]),
  );
  await kube.create(Nodes, {
    metadata: { name, labels: { ...nodeLabelsOf(pool, type, place), [HOSTNAME]: name } },
    spec: { taints: [{ key: "example.com/starting", effect: "NoSchedule" }] },
    status: { capacity: allocatable, allocatable, conditions: ready() },
  });
}

export async function open(kube: Kube, { name, pool }: Purchase): Promise<void> {
  const node = { metadata: { name, uid: "", resourceVersion: "", creationTimestamp: "" } };
  const taints = pool.taints.map(({ key, value, effect }) => ({ key, value, effect }));
  await kube.patch(Nodes, node, { spec: { taints } }, { unguarded: true });
}

/** The controller manager taints a Node that has not reported for 50 s. */
export function keepNodesReady(kube: Kube): () => void {
  const report = async (): Promise<unknown> =>
    pMap(
      await kube.list(Nodes),
      (node) => kube.patchStatus(Nodes, node, { conditions: ready() }, { unguarded: true }),
      PARALLEL,
    );
  // A Node may be deleted between the list and the write.
  const timer = setInterval(() => report().catch(() => {}), 15_000);
  return () => clearInterval(timer);
}

export interface Seen {
  plan: Plan;
  pending: SchedulingPod[];
  bound: SchedulingPod[];
}

export async function planFor(kube: Kube, pools: PlanPool[], daemonSets: PodShape[] = []): Promise<Seen> {
  const [pods, nodes, storage, namespaces] = await Promise.all([
    kube.list(SchedulingPods),
    kube.list(Nodes),
    readStorage(kube),
    kube.list(Namespaces),
  ]);
  const byNode = groupBy(pods, ({ spec }) => spec.nodeName ?? "");
  const pending = byNode.get("") ?? [];
  const plan = planMachines({
    pending: groupByShape(pending, storage),
    nodes: nodes.map(({ metadata: { name, labels = {} }, spec, status }) => ({
      name,
      labels,
      taints: spec.taints ?? [],
      pods: groupByShape(byNode.get(name) ?? [], storage),
      allocatable: resourcesOf(status.allocatable),
      volumeLimits: attachLimitsOf(name, storage),
    })),
    daemonSets,
    pools,
    namespaces: Object.fromEntries(namespaces.map(({ metadata }) => [metadata.name, metadata.labels ?? {}])),
  });
  return { plan, pending, bound: pods.filter(({ spec }) => spec.nodeName) };
}

/** Plans again until the scheduler has bound every pod that, by the planner's lights, fits on a Node. */
export async function whenBound(kube: Kube, meanwhile?: () => Promise<void>): Promise<Seen> {
  const deadline = Date.now() + 60_000;
  for (;;) {
    await delay(150);
    await meanwhile?.();
    // With no pools, no pod fits only because of a machine that is still to be bought.
    const seen = await planFor(kube, []);
    if (seen.plan.placed.size === 0) return seen;
    if (Date.now() < deadline) continue;
    const verdicts = seen.pending.map(({ metadata, status }) => `${metadata.name}: ${status.conditions?.[0]?.message}`);
    throw new Error(
      `the scheduler did not bind pods that fit on ${[...seen.plan.placed.keys()]}\n${verdicts.join("\n")}`,
    );
  }
}
