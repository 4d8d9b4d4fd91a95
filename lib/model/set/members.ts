import type { Machine } from "../../api/machine.ts";
import type { MachineSet, ReplaceReason, Reservation } from "../../api/machine-set.ts";
import { replaceReason } from "../../api/machine-set.ts";
import { ANNOTATION } from "../../api/names.ts";
import { hasJoined, isDoomed, isWarned } from "../machine/facts.ts";
import { annotationOf, isDeleting, nameOf } from "../objects.ts";
/** Why this Machine was made in another's place. */
export const reasonOf = (machine: Machine): ReplaceReason | undefined =>
  replaceReason.options.find((reason) => reason === annotationOf(machine, ANNOTATION.replaceReason));

export const predecessorNameOf = (machine: Machine): string | undefined => annotationOf(machine, ANNOTATION.replaces);

/** Nothing forces such a replacement, so the old machine serves until the new one does. */
export const isVoluntary = (reason: ReplaceReason | undefined): boolean =>
  reason === "Advised" || reason === "MaxAge" || reason === "ReturnToSpot";

/** Each Machine of a set is leaving, lost, a member, or a member's successor. */
export interface Membership {
  /** Deleted, or recorded to be. */
  leaving: Machine[];
  /** Warned or dead, and so no longer counted. One that died before it joined is a member, until its backoff ends. */
  lost: Machine[];
  members: Machine[];
  /** Launched ahead of a planned disruption. Each takes no place of its own until its predecessor has left. */
  successors: { predecessor: Machine; successor: Machine }[];
  /** Recorded, and not yet created. */
  reserved: Reservation[];
  /** The places that are taken, by members and reservations. */
  size: number;
}

export function membershipOf(set: MachineSet, machines: Machine[]): Membership {
  const recorded = new Set(set.status.deleting);
  const isLeaving = (machine: Machine): boolean => isDeleting(machine) || recorded.has(machine.metadata.uid);
  const isLost = (machine: Machine): boolean => isDoomed(machine) && (hasJoined(machine) || isWarned(machine));
  const live = machines.filter((machine) => !isLeaving(machine));
  const standing = new Map(live.filter((machine) => !isLost(machine)).map((machine) => [nameOf(machine), machine]));

  const successors = live.flatMap((successor) => {
    const predecessor = isVoluntary(reasonOf(successor)) && standing.get(predecessorNameOf(successor) ?? "");
    return predecessor && predecessor !== successor ? [{ predecessor, successor }] : [];
  });
  const extra = new Set(successors.map(({ successor }) => successor));
  const members = [...standing.values()].filter((machine) => !extra.has(machine));

  const existing = new Set(machines.map(nameOf));
  const reserved = (set.status.creating ?? []).filter(({ name }) => !existing.has(name));
  const takesAPlace = ({ reason, replaces = "" }: Reservation): boolean =>
    !isVoluntary(reason) || !standing.has(replaces);
  return {
    leaving: machines.filter(isLeaving),
    lost: live.filter((machine) => isLost(machine) && !extra.has(machine)),
    members,
    successors,
    reserved,
    size: members.length + reserved.filter(takesAPlace).length,
  };
}

/** The names of the Machines that the set has already made, or recorded, a replacement for. */
export const replacedIn = ({ members, successors, reserved }: Membership): Set<string | undefined> =>
  new Set([
    ...members.map(predecessorNameOf),
    ...successors.map(({ predecessor }) => nameOf(predecessor)),
    ...reserved.map(({ replaces }) => replaces),
  ]);

/** How many of these Machines the set has yet to replace. */
export function unreplaced(own: Membership, machines: Machine[]): number {
  if (machines.length === 0) return 0;
  const replaced = replacedIn(own);
  return machines.filter((machine) => !replaced.has(nameOf(machine))).length;
}

export function newMachineName(set: MachineSet, suffix: string): string {
  const prefix = nameOf(set)
    .slice(0, 54)
    .replace(/[.-]+$/, "");
  return `${prefix}-${suffix}`;
}
