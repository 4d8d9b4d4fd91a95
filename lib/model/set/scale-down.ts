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
  const standIns = standInsOf(successors);
  return (member) => {
    const machine = standIns.get(member) ?? member;
    return [
      isMarked(member) || marked.has(member),
      hasFailedToJoin(machine),
      !isBound(machine),
      !hasJoined(machine),
      !isReady(machine),
      !isAvailable(machine, minReadySeconds, now) && !hasHoldOnRecord(machine),
      isAdvised(machine) && !hasHoldOnRecord(machine),
      !hasHoldOnRecord(machine),
      true,
    ].indexOf(true);
  };
}

/** By each member that has not joined, its successor that has. To give that place up is to lose the successor. */
function standInsOf(successors: Membership["successors"]): Map<Machine, Machine> {
  const ahead = successors.filter(({ predecessor, successor }) => hasJoined(successor) && !hasJoined(predecessor));
  return new Map(ahead.map(({ predecessor, successor }) => [predecessor, successor]));
}

/**
 * Its `replicas`. A deployment that lowers them to drop machines which have not joined takes none that has since, and
 * none that serves in such a machine's place.
 */
export function replicasOf(set: MachineSet, { members, successors }: Membership): number {
  const dropped = new Set<string | undefined>(annotationOf(set, ANNOTATION.unjoined)?.split(","));
  const standIns = standInsOf(successors);
  const places = members.filter((each) => dropped.has(nameOf(each)) || dropped.has(predecessorNameOf(each)));
  return set.spec.replicas + places.filter((each) => hasJoined(each) || standIns.has(each)).length;
}

/** The members that stay at `spec.replicas`, and those that a scale-down to it removes. */
export function atSize(set: MachineSet, own: Membership, now: number, losses?: Losses) {
  const { members, successors } = own;
  const rank = rankIn(successors, set.spec.minReadySeconds, now);
  const surplus = firstToGo(members, members.length - replicasOf(set, own), rank, losses);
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
