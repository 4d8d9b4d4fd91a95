import type { LaunchStatus } from "../../api/launch-status.ts";
import { REACTIONS } from "../../drivers/reactions.ts";
import type { Explanation } from "../shared/conditions.ts";

/** What Machines without an instance are waiting for, and whether it is a person. Lack of capacity never is. */
export function explainLaunch(launch: LaunchStatus | undefined): { waiting: Explanation; stalled?: Explanation } {
  if (!launch?.error) return { waiting: { reason: "WaitingForLaunch", message: "waiting for an instance" } };
  const { code, message } = launch.error;
  switch (REACTIONS[code]) {
    case "NoCapacity":
      return { waiting: { reason: "WaitingForCapacity", message: `no capacity, and trying again: ${message}` } };
    case "Refused": {
      const refused = { reason: "LaunchRefused", message };
      return { waiting: refused, stalled: refused };
    }
    default:
      // The same words as before the error, so that a throttle does not rewrite every waiting Machine.
      return explainLaunch(undefined);
  }
}
