import { remembered } from "../primitives/lists.ts";
import { type Counter, domainOf } from "./counters.ts";
import { type Draft, worthIn } from "./drafts.ts";
import { type Market, tiersOf } from "./first-fit.ts";
import type { NodeGroup } from "./node-groups.ts";
import type { Demand, Pod } from "./pods.ts";

/** Equal pods, and the groups between which they can move with no effect on any domain's counts. */
export interface Workload {
  pod: Pod;
  count: number;
  groups: NodeGroup[];
  /** In dollars an hour, for each pod. */
  worth: number;
}

/** A valid plan, taken apart so that any packing of it that respects each Node's own rules is valid too. */
export interface Unpacked {
  workloads: Workload[];
  /** Pods that affinity holds together on one Node. */
  bundles: { group: NodeGroup; pods: Pod[] }[];
}

const sameNodeCounters = ({ rules }: Pod): Counter[] =>
  rules.affinity.flatMap(({ counters }) => counters.filter(({ topology }) => !topology));

/** By priority. Then the pods that must share a Node, while there is room beside each other, and then the largest. */
export function hardestFirst(demand: Demand[]): Demand[] {
  const ties = new Set(demand.flatMap(({ pod }) => sameNodeCounters(pod)));
  const rank = (pod: Pod): number => {
    if (ties.size === 0) return 0;
    return (pod.counters.some((counter) => ties.has(counter)) ? 2 : 0) + (sameNodeCounters(pod).length > 0 ? 1 : 0);
  };
  const larger = (a: Pod, b: Pod, i: number): number => (b.requests[i] ?? 0) - (a.requests[i] ?? 0);
  return demand.toSorted(
    ({ pod: a }, { pod: b }) =>
      b.shape.priority - a.shape.priority || rank(b) - rank(a) || larger(a, b, 0) || larger(a, b, 1),
  );
}

function equivalents(market: Market, pod: Pod, group: NodeGroup): NodeGroup[] {
  const { inDomain, affinity } = pod.rules;
  const counters = [
    ...pod.counters,
    ...inDomain.map(({ counter }) => counter),
    ...affinity.flatMap((rule) => rule.counters),
  ];
  const tier = tiersOf(market, pod).find((groups) => groups.includes(group)) ?? [group];
  return tier.filter(({ traits }) =>
    counters.every(({ topology }) => !topology || domainOf(traits, topology) === domainOf(group.traits, topology)),
  );
}

export function unpack(market: Market, drafts: Draft[]): Unpacked {
  const unpacked: Unpacked = { workloads: [], bundles: [] };
  const byPod = new Map<Pod, Workload[]>();
  const worths = new Map<NodeGroup, Map<string, number>>();
  const worthOf = ({ requests }: Pod, groups: NodeGroup[]): number => {
    const key = requests.join();
    return Math.min(
      ...groups.map((group) =>
        remembered(
          remembered(worths, group, () => new Map()),
          key,
          () => worthIn(group, requests),
        ),
      ),
    );
  };
  for (const {
    option: { group },
    pods,
  } of drafts) {
    const ties = new Set(pods.flatMap(sameNodeCounters));
    const isTied = (pod: Pod): boolean =>
      ties.size > 0 && (sameNodeCounters(pod).length > 0 || pod.counters.some((counter) => ties.has(counter)));
    if (ties.size > 0) unpacked.bundles.push({ group, pods: pods.filter(isTied) });
    for (const pod of pods) {
      if (isTied(pod)) continue;
      const known = remembered(byPod, pod, () => []);
      const workload = known.find(({ groups }) => groups.includes(group));
      if (workload) workload.count++;
      else {
        const groups = equivalents(market, pod, group);
        const first = { pod, count: 1, groups, worth: worthOf(pod, groups) };
        known.push(first);
        unpacked.workloads.push(first);
      }
    }
  }
  return unpacked;
}
