import { DriverError, type ErrorCode } from "./contract.ts";

/**
 * - `Throttled`: the call did nothing. It is repeated as it was, after a short wait.
 * - `NoCapacity`: the call did nothing. Another pool is tried at once, under a new key.
 * - `Refused`: the call did nothing, and will not work until a person acts. Drover backs off and reports Stalled.
 * - `Unclear`: the call may have worked. It is repeated as it was, until its outcome is known.
 */
export type Reaction = "Throttled" | "NoCapacity" | "Refused" | "Unclear";

export const REACTIONS: Record<ErrorCode, Reaction> = {
  Aborted: "Throttled",
  ResourceExhausted: "NoCapacity",
  InvalidArgument: "Refused",
  NotFound: "Refused",
  PermissionDenied: "Refused",
  Unauthenticated: "Refused",
  FailedPrecondition: "Refused",
  OutOfRange: "Refused",
  Unimplemented: "Refused",
  AlreadyExists: "Unclear",
  Canceled: "Unclear",
  DataLoss: "Unclear",
  DeadlineExceeded: "Unclear",
  Internal: "Unclear",
  Unavailable: "Unclear",
  Unknown: "Unclear",
};

export function asDriverError(error: unknown): DriverError {
  if (error instanceof DriverError) return error;
  return new DriverError("Unknown", error instanceof Error ? error.message : String(error), { cause: error });
}
