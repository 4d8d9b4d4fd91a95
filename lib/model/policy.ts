import { Cron } from "croner";
import { amountOf } from "../api/common.ts";
import { millisOf } from "../api/duration.ts";
import type { MaintenanceWindow } from "../api/fleet.ts";
import { carePolicy } from "../api/fleet.ts";
import type { MachineDeployment } from "../api/machine-deployment.ts";
import { describe } from "../primitives/log.ts";
import type { Explanation } from "./conditions.ts";

/** A deployment's limits as numbers. Where both come to nothing, one machine may be unavailable. */
export function limitsOf({ spec }: MachineDeployment): { surge: number; unavailable: number } {
  const { maxSurge, maxUnavailable } = spec.strategy.rollingUpdate;
  const surge = amountOf(maxSurge, spec.replicas, Math.ceil);
  const unavailable = Math.min(amountOf(maxUnavailable, spec.replicas, Math.floor), spec.replicas);
  if (surge + unavailable > 0 || spec.replicas === 0) return { surge, unavailable };
  // Only maxUnavailable rounds down, so the user asked for no surge and for some unavailability.
  return { surge: 0, unavailable: 1 };
}

export interface Maintenance {
  isOpen: boolean;
  opensAt?: number;
  /** A window that cannot be read never opens. */
  problem?: Explanation;
}

export function maintenanceAt(
  windows: MaintenanceWindow[] = [],
  now: number,
  field = "maintenanceWindows",
): Maintenance {
  const starts: number[] = [];
  for (const [index, { schedule, duration, timeZone }] of windows.entries()) {
    try {
      const start = new Cron(schedule, { timezone: timeZone }).nextRun(new Date(now - millisOf(duration)));
      if (!start) throw new Error("the schedule never comes");
      starts.push(start.getTime());
    } catch (error) {
      const message = `${field}[${index}] (${schedule}, ${timeZone}): ${describe(error)}`;
      return { isOpen: false, problem: { reason: "InvalidMaintenanceWindow", message } };
    }
  }
  const opensAt = Math.min(...starts);
  return windows.length === 0 || opensAt <= now ? { isOpen: true } : { isOpen: false, opensAt };
}

/** What a set follows that is in no deployment. */
export const DEFAULT_POLICY = carePolicy.parse({});
