import { sum } from "../primitives/lists.ts";
import type { Registry } from "./counters.ts";
import { addTo, countInCluster, countOnNode, type Host, holds, register } from "./fit.ts";
import { overLimit, pay } from "./limits.ts";
import type { NodeGroup, Option } from "./node-groups.ts";
import type { Pod, Vector } from "./pods.ts";

/** A machine that a plan may buy, and the pods that it is for. */
export interface Draft extends Host {
  option: Option;
  pods: Pod[];
  /** Once it has failed to grow: the few options that it could still change to. */
  upgrades?: Option[];
}

export const costOf = (drafts: Draft[]): number => sum(drafts, ({ option }) => option.cost);

export function draftOf(option: Option, pods: Pod[] = []): Draft {
  const { traits, blank, daemons } = option.group;
  const draft = { traits, used: blank.used.slice(), counts: new Map(), option, pods };
  for (const daemon of daemons) countOnNode(draft, daemon, 1);
  for (const pod of pods) {
    addTo(draft.used, pod.requests);
    countOnNode(draft, pod, 1);
  }
  return draft;
}

/** Adds machines and their pods to the cluster and charges them to their limits, or with -1 undoes that. */
export function commit(registry: Registry, drafts: Draft[], times: 1 | -1): void {
  for (const { traits, option, pods } of drafts) {
    register(registry, traits, times);
    pay(option.charges, times);
    for (const daemon of option.group.daemons) countInCluster(traits, daemon, times);
    for (const pod of pods) countInCluster(traits, pod, times);
  }
}

/** The cheapest that holds so much and is within limits. */
export function cheapestOption({ options }: NodeGroup, used: Vector): Option | undefined {
  for (const option of options) {
    if (holds(option.room, used) && !overLimit(option.charges)) return option;
  }
  return undefined;
}

/** What a pod's share of a machine costs where that is least, were the rest of it put to use. */
export function worthIn({ options }: NodeGroup, requests: Vector): number {
  let least = Number.POSITIVE_INFINITY;
  for (const { room, cost, offering } of options) {
    let share = 0;
    for (let i = 0; i < requests.length; i++)
      if (requests[i]) share = Math.max(share, (requests[i] ?? 0) / (room[i] ?? 0));
    // What only a reservation holds has no market price, and any will do.
    if (share <= 1) least = Math.min(least, offering.reserved ? 1000 * share : cost * share);
  }
  return least;
}
