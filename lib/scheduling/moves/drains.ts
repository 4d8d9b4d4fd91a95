import { sum } from "../../primitives/lists.ts";
import { commit, type Draft, draftOf } from "../drafts.ts";
import { admits, bind, type Host, hasRoom, suitsNeighbours } from "../fit.ts";
import type { OpenNode } from "../nodes.ts";
import type { Demand, Pod, Vector } from "../pods.ts";
import { scoreOf } from "../rehearse.ts";
import type { PlanInput } from "../types.ts";
import { type Cluster, clusterOf, lift, type Source } from "./cluster.ts";

// kube-scheduler does not know a move's plan. So its drains are played against a model of the scheduler.

/** How many orders of arrival are played. */
export const ORDERS = 8;
/**
 * In this one, each pod lands where it takes the most headroom. Pods that find no Node call a move off, but lost headroom
 * would be bought again, and the same move be made for ever.
 */
const UNLUCKY = ORDERS - 1;
/** More than twice what any two of the scheduler's scores differ by. */
const DECISIVE = 10;

export interface Landing {
  host: Host;
  pod: Pod;
}

export interface Drained {
  landings: Landing[];
  /** The pods that found no Node. */
  left: Pod[];
  steps: number;
}

interface Target {
  host: Host;
  room: Vector;
}

const noise = (order: number, i: number): number => Math.abs(Math.sin((1 + order) * (1 + i) * 7919.5) * 1e4) % 1;

/** One node after another, and each node's pods in an order that looks random. */
function arrivalsOf(sources: Source[], order: number): Pod[] {
  let i = 0;
  return sources
    .flatMap(({ pods }) => {
      const turn = noise(order, i++);
      return pods.flatMap(({ pod, count }) =>
        Array.from({ length: count }, () => ({ pod, turn, at: noise(order, i++) })),
      );
    })
    .sort((a, b) => a.turn - b.turn || a.at - b.at)
    .map(({ pod }) => pod);
}

/** How many of the headroom's pods a Node loses its room for, with this pod. To use any of that room counts as a half. */
function headroomLostTo(pod: Pod, { host, room }: Target, headroom: Demand[]): number {
  const placesFor = ({ requests }: Pod, taken: Vector): number =>
    Math.min(
      ...requests.map((wanted, i) =>
        wanted > 0 ? Math.floor(((room[i] ?? 0) - (host.used[i] ?? 0) - (taken[i] ?? 0)) / wanted) : Infinity,
      ),
    );
  const admitted = headroom.filter((each) => admits(host.traits, each.pod.rules));
  return sum(admitted, (each) => {
    const places = placesFor(each.pod, []);
    return places > 0 ? Math.max(0.5, places - placesFor(each.pod, pod.requests)) : 0;
  });
}

/** Where the sources' pods land in one order of arrival. They must have been lifted, and all else is left as it was. */
export function playDrains(
  { market, headroom }: Cluster,
  sources: Source[],
  staying: OpenNode[],
  bought: Draft[],
  order: number,
): Drained {
  const fresh = bought.map(({ option }) => draftOf(option));
  commit(market.registry, fresh, 1);
  const targets: Target[] = [
    ...fresh.map((host) => ({ host, room: host.option.room })),
    ...staying.map((host) => ({ host, room: host.room })),
  ];
  const landings: Landing[] = [];
  const replicas = new Map<Pod, Host[]>();
  let steps = 0;

  function land(pod: Pod): boolean {
    const siblings = replicas.get(pod) ?? [];
    let best: { host: Host; score: number } | undefined;
    for (const target of targets) {
      const { host, room } = target;
      if (!hasRoom(room, host.used, pod.requests) || !admits(host.traits, pod.rules)) continue;
      const harm = order === UNLUCKY && !pod.headroomOf ? headroomLostTo(pod, target, headroom) : 0;
      const score = DECISIVE * harm + scoreOf(room, host.used, pod, siblings.filter((each) => each === host).length);
      if ((!best || score > best.score) && suitsNeighbours(host, pod.rules)) best = { host, score };
    }
    steps += targets.length;
    if (!best) return false;
    bind(best.host, pod);
    landings.push({ host: best.host, pod });
    siblings.push(best.host);
    replicas.set(pod, siblings);
    return true;
  }
  const waiting = arrivalsOf(sources, order).filter((pod) => !land(pod));
  // A pod may have waited only for the one that it wants to be near.
  const left = waiting.filter((pod) => pod.rules.affinity.length === 0 || !land(pod));
  const kept = headroom.flatMap(({ pod, count }) => Array<Pod>(count).fill(pod));
  const real = landings.length;
  left.push(...kept.filter((pod) => !land(pod)));

  for (const { host, pod } of landings) bind(host, pod, -1);
  commit(market.registry, fresh, -1);
  return { landings: landings.slice(0, real), left, steps };
}

/** With only the headroom that it has now. What a pool lacks is no move's fault, and must not rule out every one. */
export function withKeptHeadroom(cluster: Cluster): Cluster {
  const { left } = playDrains(cluster, [], cluster.nodes, [], 0);
  const kept = cluster.headroom.map(({ pod, count }) => ({
    pod,
    count: count - left.filter((each) => each === pod).length,
  }));
  return { ...cluster, headroom: kept.filter(({ count }) => count > 0) };
}

/** The last look before a cordon: in at least half of the orders, these nodes' pods all find a place on the others. */
export function stillFit(input: Omit<PlanInput, "pending">, names: Set<string>): boolean {
  const pools = input.pools.map((pool) => ({ ...pool, instanceTypes: [] }));
  const cluster = withKeptHeadroom(clusterOf({ ...input, pools }, names));
  const sources = [...cluster.sources.values()];
  const staying = cluster.nodes.filter(({ node }) => !names.has(node.name));
  lift(sources, 1);
  const plays = Array.from({ length: ORDERS }, (_, order) => playDrains(cluster, sources, staying, [], order));
  return plays.filter(({ left }) => left.length === 0).length >= ORDERS / 2;
}
