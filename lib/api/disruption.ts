import * as z from "zod";
import { timestamp } from "./common.ts";
/** Why Drover takes a healthy machine out of service. */
export const plannedReason = z.enum(["Rollout", "Upgrade", "MaxAge", "ReturnToSpot", "Advice", "Consolidation"]);
export type PlannedReason = z.infer<typeof plannedReason>;

/** The annotation `drover.io/disruption`, which only the `disruption` loop writes. Older CRDs keep an annotation. */
export const disruption = z.object({
  reason: plannedReason,
  /**
   * Pending: nothing has begun. Waiting: it is next in line, and its successor may start. Held: it is cordoned, and
   * waits for a pod. Draining: it has its place in the budget.
   */
  stage: z.enum(["Pending", "Waiting", "Held", "Draining"]),
  since: timestamp,
  /** The machine stays, and is given back once it is upgraded or has its new taints. */
  inPlace: z.boolean().optional(),
  successors: z.array(z.string()).optional(),
  /** What it waits for, until it is Draining. */
  blocker: z.object({ reason: z.string(), message: z.string() }).optional(),
  /** When it was cordoned for a hold. `holdTimeout` counts from here, or else from `grantedAt`. */
  heldSince: timestamp.optional(),
  grantedAt: timestamp.optional(),
});
export type Disruption = z.infer<typeof disruption>;

/** A Machine's `status.disruption`. */
export const disruptionStatus = z.object({
  reason: z
    .string()
    .describe(
      "Planned: Rollout, Upgrade, MaxAge, ReturnToSpot, Advice or Consolidation. Otherwise Interrupted, Dead, Unhealthy, JoinFailed, NoCapacity, ScaleDown, Abandoned or Deleted.",
    ),
  since: timestamp.describe("When that was decided."),
  successors: z.array(z.string()).optional().describe("The Machines that take its place."),
});
export type DisruptionStatus = z.infer<typeof disruptionStatus>;
