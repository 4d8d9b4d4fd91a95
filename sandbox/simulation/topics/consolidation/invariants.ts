import type { Machine } from "../../../../lib/api/machine.ts";
import type { Move } from "../../../../lib/api/move.ts";
import { ANNOTATION, instanceIdOf, LABEL } from "../../../../lib/api/names.ts";
import type { Instance } from "../../../aws/instance.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import { isUp, type Observer, onWrite } from "../../invariants/observer.ts";
import { HOLDS } from "../disruptions/holds.ts";

export const moveOn = ({ metadata }: Machine): Move | undefined =>
  JSON.parse(metadata.annotations?.[ANNOTATION.move] ?? "null") ?? undefined;

export interface Tally {
  counts: Record<string, number>;
  /** From now on nothing disturbs the cluster, and its account has no discount. */
  calm(): void;
  /** By how much the pools cost more than when the first move of the calm began. */
  rise(): number;
}

export const tallies = new WeakMap<SimulatedCluster, Tally>();

/**
 * A move evicts only pods that something recreates and nothing holds, and only once its successors have joined. In a calm,
 * its successors cost less than what it removes, and no machines are removed that an earlier move had removed the like of.
 */
export function checkMoves({ aws, cluster, now, staleMs, violate }: Observer): Tally {
  const counts: Record<string, number> = {};
  function count(name: string): void {
    counts[name] = (counts[name] ?? 0) + 1;
  }
  const fail = (message: string): void => violate("consolidation", message);
  const known = new Map<string, Machine>();
  const heldSince = new Map<string, number>();
  const fleets = new Set<string>();
  let isCalm = false;
  let firstCost: number | undefined;

  const instancesOf = (machines: (Machine | undefined)[]): Instance[] =>
    machines.flatMap((machine) => aws.ec2.instance(instanceIdOf(machine?.spec.providerID ?? "")) ?? []);
  const pooled = (): Instance[] =>
    instancesOf(cluster.machines.list().filter(({ metadata }) => metadata.labels?.[LABEL.pool])).filter(isUp);
  const priceOf = (instances: Instance[]): number => instances.reduce((sum, each) => sum + aws.ec2.priceOf(each), 0);

  /** A pod that waits or is still bound to a dead Node, and a machine that is being bought, have yet to be paid for. */
  function isServed(): boolean {
    const alive = cluster
      .readyNodes()
      .filter((node) => isUp(aws.ec2.instance(instanceIdOf(node.spec.providerID ?? ""))));
    const names = new Set(alive.map(({ metadata }) => metadata.name));
    return (
      cluster.pods.list().every(({ spec }) => !spec.nodeName || names.has(spec.nodeName)) &&
      cluster.machines.list().every(({ spec }) => spec.providerID) &&
      cluster.workloads.every((workload) => workload.pending().length === 0)
    );
  }

  function onDeletion(machine: Machine, { removes, successors }: Move): void {
    count("machines removed by moves");
    if (!isCalm) return;
    const [before, after] = [removes, successors].map((names) =>
      priceOf(instancesOf(names.map((name) => known.get(name)))),
    );
    if ((after ?? 0) >= (before ?? 0)) fail(`${removes} cost ${before} an hour, and their successors ${after}`);
    // One that was deleted a moment ago may still run, and would make two deletions of one move look like a cycle.
    const deleted = instancesOf(cluster.machines.list().filter(({ metadata }) => metadata.deletionTimestamp));
    const others = pooled().filter((each) => each.providerID !== machine.spec.providerID && !deleted.includes(each));
    const fleet = String(others.map(({ type, zone, capacityType }) => `${capacityType} ${type} in ${zone}`).sort());
    if (fleets.has(fleet))
      fail(`without ${machine.metadata.name}, the pools are as an earlier move left them: ${fleet}`);
    fleets.add(fleet);
  }

  onWrite(cluster, "machines", ({ object: machine, before, startsDeletion, byDrover }) => {
    known.set(machine.metadata.name, machine);
    const [move, earlier] = [moveOn(machine), before && moveOn(before)];
    if (earlier && !move) count("machines whose move was called off");
    if (move && !earlier && isCalm && firstCost === undefined && isServed()) {
      firstCost = priceOf(pooled());
      count("clusters whose cost was compared after their moves");
    }
    if (move?.drainedAt && startsDeletion && byDrover) onDeletion(machine, move);
  });

  onWrite(cluster, "pods", ({ object: pod, startsDeletion, byDrover }) => {
    const { uid, name, annotations = {}, ownerReferences = [] } = pod.metadata;
    if (!HOLDS.some((key) => annotations[key] === "true")) heldSince.delete(uid);
    else if (!heldSince.has(uid)) heldSince.set(uid, now());
    if (!startsDeletion || !byDrover) return;
    const machine = cluster.machines.list().find(({ status }) => status.nodeRef?.name === pod.spec.nodeName);
    const move =
      machine && !machine.metadata.deletionTimestamp && !instancesOf([machine])[0]?.warning && moveOn(machine);
    if (!move) return;
    count("pods evicted by moves");
    if (ownerReferences.length === 0) fail(`the pod ${name} was evicted, and nothing recreates it`);
    if ((heldSince.get(uid) ?? now()) < now() - staleMs) fail(`the held pod ${name} was evicted`);
    const late = move.successors.find((each) => !known.get(each)?.status.joinedAt);
    if (late) fail(`the pod ${name} was evicted before ${late} had joined`);
  });

  return {
    counts,
    calm() {
      isCalm = true;
    },
    rise: () => (firstCost === undefined ? 0 : priceOf(pooled()) - firstCost),
  };
}
