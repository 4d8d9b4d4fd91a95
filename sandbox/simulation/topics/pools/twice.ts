import type { MachineSet } from "../../../../lib/api/machine-set.ts";
import { Pods } from "../../../../lib/kube/kinds.ts";
import { likenessOf } from "../../../aws/ec2/catalog.ts";
import { resourcesOf } from "../../../kubelet/resources.ts";
import { kubeletSettingsOf } from "../../../kubelet/user-data.ts";
import { type Observer, onWrite } from "../../invariants/observer.ts";
import { type Amounts, add, amountsOf, holds } from "../../room.ts";
import type { Workload } from "../../workload.ts";
import { onPurchase, poolOf } from "./purchases.ts";

/** Unequal pods can be packed in many ways, and Drover need not find the best. Equal ones have one way. */
const SURE_SHARE = { equal: 0.99, unequal: 0.75 };

interface Starting {
  set: MachineSet;
  types: string[];
}

/** The least that it will have, whichever type it turns out to be, on a small node with EKS's reserves. */
function roomOf({ types }: Starting, share: number, isSmall: boolean): Amounts {
  const settings = { ...kubeletSettingsOf(""), isEks: true };
  const sizes = types.map((name) => amountsOf(resourcesOf({ type: likenessOf(name), isSmall }, settings).allocatable));
  const least = (resource: string): number => Math.min(...sizes.map((size) => size[resource] ?? 0));
  return { cpu: least("cpu") * share, memory: least("memory") * share, pods: least("pods") };
}

function haveRoom(machines: Starting[], waiting: [Workload, number][], isSmall: boolean): boolean {
  const share = waiting.length > 1 ? SURE_SHARE.unequal : SURE_SHARE.equal;
  const rooms = machines.map((machine) => ({ ...machine, left: roomOf(machine, share, isSmall) }));
  return waiting.every(([{ needs }, count]) => {
    let left = count;
    for (const room of rooms) {
      const { labels, taints } = room.set.spec.template.spec.nodeTemplate ?? {};
      if (taints?.length || Object.entries(needs.nodeSelector ?? {}).some(([key, value]) => labels?.[key] !== value))
        continue;
      for (; left > 0 && holds(room.left, needs.requests); left--) add(room.left, needs.requests, -1);
    }
    return left === 0;
  });
}

/**
 * Nothing is bought while the machines that were bought before, and have no Node yet, have room for all the pods that
 * have lately been without one. It judges only clusters whose pods are all of plain workloads, and pools without headroom.
 */
export function checkBuyingOnce(observer: Observer): void {
  const { cluster, aws, now, staleMs, violate } = observer;
  const starting = new Map<string, Starting>();
  /** For each workload, how many pods it lacked a Node for, and when it last did. */
  const peaks = new Map<Workload, Map<number, number>>();
  let unjudgedAt = Number.NEGATIVE_INFINITY;
  let hasPools = false;

  function sample(): void {
    if (!hasPools) return;
    let known = 0;
    for (const workload of cluster.workloads) {
      const pending = workload.pending().length;
      const count = Math.max(pending, workload.replicas() - workload.placed().length);
      if (workload.needs.isPlain) known += pending;
      peaks.set(workload, (peaks.get(workload) ?? new Map()).set(count, Number.POSITIVE_INFINITY));
      for (const [earlier, until] of peaks.get(workload) ?? [])
        if (earlier !== count && until > now()) peaks.get(workload)?.set(earlier, now());
    }
    const unbound = everywhere.list().filter(({ spec }) => !spec.nodeName).length;
    const hasHeadroom = cluster.pools.list().some(({ spec }) => spec.headroom?.length);
    if (unbound > known || hasHeadroom) unjudgedAt = Number.POSITIVE_INFINITY;
    else unjudgedAt = Math.min(unjudgedAt, now());
  }
  // Once for all the writes of one instant, since a burst makes thousands.
  let isDue = false;
  function sampleSoon(): void {
    if (!isDue && hasPools)
      aws.clock.after(0, () => {
        isDue = false;
        sample();
      });
    isDue = hasPools;
  }
  const everywhere = cluster.api.collection(Pods);
  cluster.api.store.onChange(({ resource }) => void (["Pod", "ReplicaSet"].includes(resource.kind) && sampleSoon()));
  onWrite(cluster, "pools", () => {
    hasPools = true;
    sampleSoon();
  });
  onWrite(cluster, "sets", ({ object: { metadata }, isGone }) => {
    for (const [name, { set }] of isGone || metadata.deletionTimestamp ? starting : [])
      if (set.metadata.uid === metadata.uid) starting.delete(name);
  });

  function isStarting(name: string, { set }: Starting): boolean {
    const machine = cluster.machines.get(name);
    const { creating, deleting } = cluster.sets.get(set.metadata.name)?.status ?? {};
    if (!machine) return creating?.some((each) => each.name === name) ?? false;
    const isOver = machine.metadata.deletionTimestamp || deleting?.includes(machine.metadata.uid);
    return !isOver && !machine.status.joinedAt && !cluster.nodeOf(machine);
  }

  onPurchase(observer, (set, bought) => {
    sample();
    for (const [name, each] of starting) if (!isStarting(name, each)) starting.delete(name);
    const waiting = [...peaks].flatMap(([workload, counts]): [Workload, number][] => {
      const peak = Math.max(0, ...[...counts].filter(([, until]) => until >= now() - staleMs).map(([count]) => count));
      return peak > 0 ? [[workload, peak]] : [];
    });
    if (unjudgedAt < now() - staleMs && haveRoom([...starting.values()], waiting, aws.hasFault("small-nodes"))) {
      const pods = waiting.reduce((sum, [, count]) => sum + count, 0);
      const earlier = [...starting.keys()].join(", ") || "no machine";
      violate(
        "buying twice",
        `${poolOf(set)} bought ${bought[0]?.name}, though ${earlier} would hold the ${pods} waiting pods`,
      );
    }
    for (const { name, purchase } of bought) starting.set(name, { set, types: purchase?.instanceTypes ?? [] });
  });
}
