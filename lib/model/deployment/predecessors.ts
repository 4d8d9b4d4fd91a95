import type { Machine } from "../../api/machine.ts";
import { isBeingRolled, predecessorOf } from "../machine/disruption.ts";
import { hasJoined, zoneOf } from "../machine/facts.ts";
import { nameOf } from "../objects.ts";
import { awaitedBy, successorsAmong } from "../set/predecessors.ts";
import type { Tally } from "./tally.ts";
import { stayingIn, wantedIn } from "./tally.ts";

/** Every step of the set's Machines reads the list. Beyond it, new machines are only spread over the zones. */
const MAX_LISTED = 500;

/** The old members that the `disruption` loop has put in line, so that their places are the current set's to fill. */
export const inLineOf = (olds: Tally[]): Machine[] => olds.flatMap(stayingIn).filter(isBeingRolled);

/** How many machines the current set may have: the places of the old ones that are in line or gone. */
export const placesFor = (olds: Tally[], replicas: number): number => replicas - wantedIn(olds) + inLineOf(olds).length;

/** How many old machines have a successor that has joined, and wait only for their grant. The newest set is last. */
export function pairsIn(tallies: Tally[]): number {
  const successorOf = successorsAmong(tallies.at(-1)?.own.members.filter(hasJoined) ?? []);
  return tallies
    .slice(0, -1)
    .flatMap(stayingIn)
    .filter((each) => hasJoined(each) && successorOf(each)).length;
}

/** The current set's annotation that lists whose places it fills next. */
export function predecessorsFor(current: Tally, olds: Tally[], replicas: number): string | undefined {
  const { set, own } = current;
  const unfilled = Math.max(current.want, placesFor(olds, replicas)) - own.members.length;
  if (!set || unfilled <= 0) return undefined;

  const inLine = [...olds.flatMap((old) => old.own.leaving).filter(isBeingRolled), ...inLineOf(olds)];
  const kept = new Set(
    olds
      .flatMap(stayingIn)
      .filter((machine) => !isBeingRolled(machine))
      .map(nameOf),
  );
  const succeeded = new Set(own.members.map(predecessorOf));
  const successorOf = successorsAmong(own.members);
  const all = [
    ...awaitedBy(set, own.members).filter(({ name }) => !kept.has(name)),
    ...inLine
      .filter((machine) => !successorOf(machine))
      .map((machine) => ({ name: nameOf(machine), zone: zoneOf(machine) })),
  ];
  const waiting = [...new Map(all.map((each) => [each.name, each])).values()].filter(
    ({ name }) => !succeeded.has(name),
  );
  // The first may have left their places to machines that were there already.
  return waiting.length > 0 ? JSON.stringify(waiting.slice(-unfilled).slice(0, MAX_LISTED)) : undefined;
}
