import type { Machine } from "../../api/machine.ts";
import type { ReplaceReason, Reservation } from "../../api/machine-set.ts";
import { hasJoined } from "../../model/machine/facts.ts";
import { nameOf } from "../../model/objects.ts";
import { reasonOf } from "../../model/set/members.ts";
export type Creation = Omit<Reservation, "name">;

export interface Deletion {
  machine: Machine;
  /** As its `status.disruption` will say. */
  reason: string;
}

export interface Changes {
  create: Creation[];
  delete: Deletion[];
  /** When there would next be more with nothing but time. */
  at?: number;
}

/** A repair whose new machine is lost before it joins is still that repair, and keeps its place in the budget. */
export function inPlaceOf(machine: Machine, reason: ReplaceReason): Creation {
  const isUnfinishedRepair = !hasJoined(machine) && reasonOf(machine) === "Unhealthy";
  return { replaces: nameOf(machine), reason: isUnfinishedRepair ? "Unhealthy" : reason };
}
