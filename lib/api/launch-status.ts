import * as z from "zod";
import { count, timestamp } from "./common.ts";
import { capacityType } from "./machine-class.ts";

export const errorCode = z.enum([
  "Canceled",
  "Unknown",
  "InvalidArgument",
  "DeadlineExceeded",
  "NotFound",
  "AlreadyExists",
  "PermissionDenied",
  "ResourceExhausted",
  "FailedPrecondition",
  "Aborted",
  "OutOfRange",
  "Unimplemented",
  "Internal",
  "Unavailable",
  "DataLoss",
  "Unauthenticated",
]);
export type ErrorCode = z.infer<typeof errorCode>;

export const launchError = z.object({
  code: errorCode.describe("The driver's error code."),
  message: z.string().describe("The cause."),
});
export type LaunchError = z.infer<typeof launchError>;

export const pool = z.object({
  zone: z.string().optional().describe("The pool's zone."),
  instanceType: z.string().optional().describe("The pool's instance type."),
  capacityType: capacityType.optional().describe("The pool's kind of capacity."),
  at: timestamp.describe("When it happened. The pool is avoided for ten minutes."),
});
export type Pool = z.infer<typeof pool>;

const emptyPool = pool.extend({
  fullSubnets: z
    .array(z.string())
    .optional()
    .describe("Only these subnets were full. They are avoided, and the pool is tried in the zone's others."),
  isQuota: z.boolean().optional().describe("In a pool's set: a quota was met, so its Machines wait and try again."),
});
export type EmptyPool = z.infer<typeof emptyPool>;

/** Written by the launch loop alone: on a set, or on a Machine that has none. */
export const launchStatus = z.object({
  error: launchError.optional().describe("Why the last launch fell short."),
  failures: count.optional().describe("How many launches in a row were refused, or met a quota."),
  retryAt: timestamp.optional().describe("When the next launch may start."),
  specHash: z.string().optional().describe("What was refused. A change to it ends the wait."),
  emptyPools: z.array(emptyPool).optional().describe("Pools that had no capacity."),
  exhaustedAt: timestamp.optional().describe("When every pool had last been tried in vain."),
  noSpotAt: timestamp.optional().describe("When a return to spot last found none."),
});
export type LaunchStatus = z.infer<typeof launchStatus>;
