import type { Machine } from "../../api/machine.ts";
import { ANNOTATION } from "../../api/names.ts";
import { sum } from "../../primitives/lists.ts";
import { hasHoldOnRecord } from "../machine/disruption.ts";
import { hasJoined } from "../machine/facts.ts";
import { isDeleting, isFlagged, nameOf } from "../objects.ts";
import { unreplaced } from "../set/members.ts";
import { MARKED } from "../set/scale-down.ts";
import { pairsIn, placesFor } from "./predecessors.ts";
import {
  availableIn,
  drainingIn,
  footprintOf,
  isShed,
  nextToGo,
  shedCount,
  stayingIn,
  type Tally,
  wantedIn,
} from "./tally.ts";

// Each strategy adjusts the `want` of the tallies that it is given. Old sets come oldest first.

export interface Fleet {
  olds: Tally[];
  current: Tally;
  replicas: number;
  surge: number;
  unavailable: number;
  /** How many machines wait for a pod, and are not held against the surge. */
  held: number;
  /** By how much `replicas` has just been lowered. */
  scaledDownBy: number;
}

const serves = (tally: Tally): boolean => tally.own.members.some(hasJoined);

/** Grows the current set into the places that old machines give up. Which of them go, and when, is not decided here. */
export function rollingUpdate(fleet: Fleet): void {
  const { olds, current, replicas, surge, held } = fleet;
  const before = current.want;
  current.want = Math.min(current.want, replicas);
  if (olds.every((old) => footprintOf(old) === 0)) {
    current.want = replicas;
    return;
  }

  // A scale-down takes old machines, but new ones rather than those that are held.
  const unheld = wantedIn(olds) - olds.flatMap(stayingIn).filter(hasHoldOnRecord).length;
  const excess = Math.min(fleet.scaledDownBy - (before - current.want), wantedIn([...olds, current]) - replicas);
  current.want -= Math.min(current.want, Math.max(0, excess - unheld));

  // Until one new machine is available, the old ones are all there is. Without a surge there is no other way to try.
  const isProven = surge === 0 || availableIn(current) > 0;
  shedOld(fleet, replicas - (isProven ? fleet.unavailable : 0), fleet.scaledDownBy - (before - current.want));

  // After a scale-down, new machines that do not serve yet give way to the limit.
  const ceiling = replicas + surge + held;
  for (let next = nextToGo(current); next && wantedIn([...olds, current]) > ceiling; next = nextToGo(current)) {
    if (next !== "Vacancy" && hasJoined(next)) break;
    current.want--;
  }

  const room = (): number => ceiling - sum([...olds, current], footprintOf);
  const short = replicas - wantedIn(olds) - sum(olds, ({ successors }) => successors);
  const fallback = isProven ? undefined : olds.findLast((old) => availableIn(old) > 0);
  if (fallback) fallback.want += Math.max(0, Math.min(short, room()));
  for (const old of olds) old.shrinks = isProven || short < 0;
  current.want += Math.max(0, Math.min(Math.min(replicas, placesFor(olds, replicas)) - current.want, room()));
}

/** Removes from the old sets what never joined, and of the rest only what a scale-down takes. */
function shedOld({ olds, current, replicas, surge, held }: Fleet, floor: number, scaledDownBy: number): void {
  const newAvailable = availableIn(current);
  let available = sum(olds, availableIn) + newAvailable;
  const most = Math.min(wantedIn(olds) - Math.max(0, scaledDownBy), replicas + (replicas > 0 ? surge + held : 0));

  function mayGo(old: Tally, next: Machine | "Vacancy"): boolean {
    if (!serves(old)) return true;
    if (next !== "Vacancy" && hasJoined(next) && wantedIn(olds) <= most) return false;
    if (next !== "Vacancy" && old.isAvailable(next)) return available > floor;
    // One that is down may come back, so it goes only as a new one takes its place.
    return wantedIn(olds) + newAvailable > floor;
  }
  // What never joined goes first, from every set, or it would make a machine that has seem one too many.
  for (const spared of ["Joined", "Available", undefined]) {
    for (const old of olds) {
      for (let next = nextToGo(old); next && mayGo(old, next); next = nextToGo(old)) {
        const isAvailable = next !== "Vacancy" && old.isAvailable(next);
        if (spared === "Joined" && next !== "Vacancy" && hasJoined(next)) break;
        if (spared === "Available" && isAvailable) break;
        if (isAvailable) available--;
        old.want--;
      }
    }
  }
}

/** An old set gives up the place of each machine that a rollout has deleted. A lost one's it refills by itself. */
export function followDeletions(tally: Tally): void {
  const { set, own } = tally;
  if (!set?.spec.shrinking || !isFlagged(set, ANNOTATION.superseded)) return;
  tally.want = Math.min(tally.want, own.size + unreplaced(own, own.lost));
}

/** Under Recreate, the old machines have been told to go and some have not gone. Nothing may start until they have. */
export const isEmptying = (tallies: Tally[]): boolean =>
  wantedIn(tallies) === 0 && tallies.slice(0, -1).some((tally) => footprintOf(tally) > 0);

export function recreate({ olds, current, replicas }: Fleet): void {
  const areGone = olds.every((old) => footprintOf(old) + old.own.leaving.length + old.own.lost.length === 0);
  for (const old of olds) {
    old.want = Math.min(old.want, replicas, old.own.members.filter(hasJoined).length);
    old.shrinks = true;
  }
  current.want = areGone ? replicas : Math.min(current.want, replicas);
}

export function onDelete({ olds, current, replicas }: Fleet): void {
  for (const old of olds) {
    const { own } = old;
    old.shrinks = true;
    // Until the set knows that it is shrinking, it refills by itself.
    if (!old.set?.spec.shrinking) continue;
    // A deletion that is only on record has yet to free its place.
    const going = [...own.lost, ...own.leaving.filter((machine) => !isDeleting(machine))];
    old.want = Math.min(old.want, own.size + unreplaced(own, going));
  }
  const total = replicas && replicas + pairsIn([...olds, current]);
  trimTo(total, [...olds, current]);
  current.want = Math.max(current.want, total - wantedIn(olds));
}

/** Follows `replicas` and moves no rollout on. Growth goes to the newest set that is known to work. */
export function scaleOnly(tallies: Tally[], replicas: number, surge: number): void {
  const active = tallies.filter(({ want }) => want > 0);
  trimTo(replicas + (active.length > 1 && replicas > 0 ? surge : 0), tallies);
  const target = active.findLast((tally) => availableIn(tally) > 0) ?? active.at(-1) ?? tallies.at(-1);
  const working = wantedIn(target && availableIn(target) > 0 ? tallies.filter(serves) : tallies);
  const limit = replicas + (active.length > 1 ? surge : 0) - wantedIn(tallies);
  // The places of those that a rollout is draining, or about to, are not free yet, though the rollout is held.
  const others = tallies.filter((tally) => tally !== target);
  const spare = Math.max(0, surge - sum(tallies, ({ successors }) => successors));
  const room = replicas + spare - wantedIn(tallies) - sum(others, (tally) => shedCount(tally) + drainingIn(tally));
  if (target) target.want += Math.max(0, Math.min(replicas - working, limit, room));
}

/** Removes the least valuable first, from whichever set has it, and among equals from the oldest set. */
function trimTo(total: number, tallies: Tally[]): void {
  for (let excess = wantedIn(tallies) - total; excess > 0; excess--) {
    const [cheapest] = tallies
      .flatMap((tally) => {
        const next = nextToGo(tally);
        return next ? [{ tally, rank: next === "Vacancy" ? -1 : tally.rankOf(next) }] : [];
      })
      .sort((a, b) => a.rank - b.rank);
    if (!cheapest) return;
    cheapest.tally.want--;
  }
}

/**
 * The Cluster Autoscaler marks a Machine and then lowers `replicas`, and that very Machine must go, whichever set holds
 * it. Gives the names that a scale-down by `by` adds to those still outstanding.
 */
export function markedToRemove(tallies: Tally[], outstanding: string[], by: number): string[] {
  const marked = tallies.flatMap(({ queue, rankOf }) =>
    queue.filter((machine) => rankOf(machine) === MARKED).map(nameOf),
  );
  const added = marked.filter((name) => !outstanding.includes(name)).slice(0, Math.max(0, by));
  return [...outstanding.filter((name) => marked.includes(name)), ...added];
}

export function shedMarked(tallies: Tally[], names: string[]): void {
  for (const tally of tallies) {
    const named = tally.queue.filter((machine) => names.includes(nameOf(machine)));
    // A set sheds its marked Machines first, so shrinking by their number takes them, or others that are as marked.
    if (named.some((machine) => !isShed(tally, machine))) {
      tally.want = Math.min(tally.want, tally.own.members.length - named.length);
    }
  }
}
