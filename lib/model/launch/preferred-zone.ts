import type { Pool } from "../../api/launch-status.ts";
import type { Machine } from "../../api/machine.ts";
import { capacityType, type ResolvedClass } from "../../api/machine-class.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import { iso } from "../../primitives/clock.ts";
import { predecessorOf } from "../machine/disruption.ts";
import { zoneOf } from "../machine/facts.ts";
import { annotationOf, createdAt, labelOf, nameOf } from "../objects.ts";

const ZONE_WAIT_MS = 300_000;

/** The zone of its predecessor, whose pods may have volumes there. */
export interface PreferredZone {
  zone: string;
  /** Until then it takes no other zone. Afterwards it takes this one only if no other has a better offer. */
  until: number;
}

export function preferredZoneOf(machine: Machine, { zones }: ResolvedClass): PreferredZone | undefined {
  const zone = annotationOf(machine, ANNOTATION.preferredZone);
  if (zone === undefined || machine.spec.failureDomain !== undefined || !zones?.includes(zone)) return undefined;
  const reason = annotationOf(machine, ANNOTATION.replaceReason);
  if (reason === "ReturnToSpot") return { zone, until: Number.POSITIVE_INFINITY };
  // Any other reason is a machine that is lost or at risk, and the zone may be the very cause.
  const canWait = reason === undefined || reason === "MaxAge";
  return { zone, until: canWait ? createdAt(machine) + ZONE_WAIT_MS : 0 };
}

/** The pools that these successors are to get away from. Advice may wait for a budget for longer than a set remembers it. */
export function poolsAtRisk(machines: Machine[], successors: Machine[], now: number): Pool[] {
  const predecessors = new Set(successors.map(predecessorOf));
  return machines
    .filter((machine) => machine.status.interruption?.kind === "Rebalance" && predecessors.has(nameOf(machine)))
    .map((machine) => ({
      zone: zoneOf(machine),
      instanceType: labelOf(machine, LABEL.instanceType),
      capacityType: capacityType.safeParse(labelOf(machine, LABEL.capacityType)).data,
      at: iso(now),
    }));
}
