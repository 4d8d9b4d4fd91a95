import type { Machine } from "../../api/machine.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import { ANNOTATION } from "../../api/names.ts";
import { groupBy } from "../../primitives/lists.ts";
import { hasHoldOnRecord } from "../machine/disruption.ts";
import {
  hasFailedToJoin,
  hasJoined,
  isAdvised,
  isAvailable,
  isBound,
  isMarked,
  isReady,
  launchedAt,
  zoneOf,
} from "../machine/facts.ts";
import { annotationOf, createdAt, isPaused, nameOf } from "../objects.ts";
import { type Membership, predecessorNameOf } from "./members.ts";
/** By a Machine's name, what its pods would lose with it. One that is absent may have any pods. */
export type Losses = ReadonlyMap<string, number>;

/** The lower, the sooner a machine goes. */
export type Rank = (machine: Machine) => number;

/** The rank of a machine that is marked to go first. */
export const MARKED = 0;

export function rankIn(successors: Membership["successors"], minReadySeconds: number, now: number): Rank {
  // A machine and its successor take one place, so a mark on either gives that place up.
  const marked = new Set(successors.filter(({ successor }) => isMarked(successor)).map((each) => each.predecessor));
  return (machine) =>
    [
      isMarked(machine) || marked.has(machine),
      hasFailedToJoin(machine),
      !isBound(machine),
      !hasJoined(machine),
      !isReady(machine),
      !isAvailable(machine, minReadySeconds, now) && !hasHoldOnRecord(machine),
      isAdvised(machine) && !hasHoldOnRecord(machine),
      !hasHoldOnRecord(machine),
      true,
    ].indexOf(true);
}

/**
 * Its `replicas`. A deployment that lowers them to drop machines which have not joined takes none that has since, and
 * none that has joined in such a machine's place.
 */
export function replicasOf(set: MachineSet, members: Machine[]): number {
  const dropped = new Set<string | undefined>(annotationOf(set, ANNOTATION.unjoined)?.split(","));
  const joined = dropped.size > 0 ? members.filter(hasJoined) : [];
  return (
    set.spec.replicas +
    joined.filter((each) => dropped.has(nameOf(each)) || dropped.has(predecessorNameOf(each))).length
  );
}

/** The members that stay at `spec.replicas`, and those that a scale-down to it removes. */
export function atSize(set: MachineSet, { members, successors }: Membership, now: number, losses?: Losses) {
  const rank = rankIn(successors, set.spec.minReadySeconds, now);
  const surplus = firstToGo(members, members.length - replicasOf(set, members), rank, losses);
  const going = new Set(surplus);
  return { surplus, staying: members.filter((machine) => !going.has(machine)) };
}

/**
 * The marked, then the least healthy; among equals, from the fullest zone; there, the cheapest to lose; and then the
 * oldest. None that is paused.
 */
export function firstToGo(members: Machine[], count: number, rankOf: Rank, losses?: Losses): Machine[] {
  if (count <= 0) return [];
  const ranked = members.map((machine) => ({
    machine,
    rank: rankOf(machine),
    loss: losses?.get(nameOf(machine)) ?? Number.MAX_SAFE_INTEGER,
    created: createdAt(machine),
    launched: launchedAt(machine),
  }));
  type Ranked = (typeof ranked)[number];
  const byAge = (a: Ranked, b: Ranked): number =>
    a.created - b.created || a.launched - b.launched || (nameOf(a.machine) < nameOf(b.machine) ? -1 : 1);
  const zones = [...groupBy(ranked, ({ machine }) => zoneOf(machine) ?? "").values()].map((all) => ({
    size: all.length,
    queue: all
      .filter(({ machine }) => !isPaused(machine))
      .sort((a, b) => b.rank - a.rank || b.loss - a.loss || byAge(b, a)),
  }));

  const chosen: Machine[] = [];
  while (chosen.length < count) {
    const [next] = zones
      .flatMap((zone) => zone.queue.slice(-1).map((head) => ({ zone, head })))
      .sort(
        (a, b) =>
          a.head.rank - b.head.rank || b.zone.size - a.zone.size || a.head.loss - b.head.loss || byAge(a.head, b.head),
      );
    if (!next) break;
    next.zone.queue.pop();
    next.zone.size--;
    chosen.push(next.head.machine);
  }
  return chosen;
}
