import type { Machine } from "../../api/machine.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import { sum } from "../../primitives/lists.ts";
import { isAvailable, isBound, isDoomed, isPressing } from "../machine/facts.ts";
import type { Membership } from "../set/members.ts";
import { membershipOf } from "../set/members.ts";
import type { Rank } from "../set/scale-down.ts";
import { firstToGo, rankIn, replicasOf } from "../set/scale-down.ts";
/**
 * A set as a deployment's arithmetic sees it. `want` starts as its `spec.replicas`, and is what the plan changes. The
 * set will shed its members in the order of `queue`, so the effect of a lower `want` is known before it is written.
 */
export interface Tally {
  /** Absent for the set that is yet to be created. */
  set?: MachineSet;
  want: number;
  /** It is to leave the place of a deleted machine to the current set. */
  shrinks?: boolean;
  own: Membership;
  queue: Machine[];
  /** How many machines that replace a member by choice count against the surge. */
  successors: number;
  isAvailable(machine: Machine): boolean;
  rankOf: Rank;
}

const NONE: Membership = { leaving: [], lost: [], members: [], successors: [], reserved: [], size: 0 };

export function tallyOf(set: MachineSet | undefined, machines: Machine[], minReadySeconds: number, now: number): Tally {
  const own = set ? membershipOf(set, machines) : NONE;
  const rankOf = rankIn(own.successors, set?.spec.minReadySeconds ?? 0, now);
  return {
    set,
    want: set ? replicasOf(set, own) : 0,
    own,
    queue: firstToGo(own.members, own.members.length, rankOf),
    // One that cannot be launched must not hold up the rollout, and a pressing one is outside the surge anyway.
    successors: own.successors.filter((each) => isBound(each.successor) || !isPressing(each.predecessor, now)).length,
    isAvailable: (machine) => isAvailable(machine, minReadySeconds, now),
    rankOf,
  };
}

export const shedCount = ({ own, want }: Tally): number => Math.max(0, own.members.length - want);

/** What lowering `want` by one would remove. Nothing, if it is 0 or only paused machines are left. */
export function nextToGo(tally: Tally): Machine | "Vacancy" | undefined {
  if (tally.want > tally.own.members.length) return "Vacancy";
  return tally.want > 0 ? tally.queue[shedCount(tally)] : undefined;
}

export const shedIn = (tally: Tally): Machine[] => tally.queue.slice(0, shedCount(tally));

export const isShed = (tally: Tally, machine: Machine): boolean => shedIn(tally).includes(machine);

/** The members that will still be there once the set has shrunk to `want`. */
export function stayingIn(tally: Tally): Machine[] {
  const shed = new Set(shedIn(tally));
  return tally.own.members.filter((machine) => !shed.has(machine));
}

export const availableIn = (tally: Tally): number => stayingIn(tally).filter(tally.isAvailable).length;

export const drainingIn = ({ own }: Tally): number => own.leaving.filter((machine) => !isDoomed(machine)).length;

/** The machines that it has or will make, draining ones included. Warned and dead ones are not held against a surge. */
export function footprintOf(tally: Tally): number {
  const { own, want } = tally;
  const unplaced = own.members.length + own.reserved.length - own.size;
  return Math.max(want, own.size) + unplaced + tally.successors + drainingIn(tally);
}

export const wantedIn = (tallies: Tally[]): number => sum(tallies, ({ want }) => want);
