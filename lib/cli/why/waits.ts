import { millisOf } from "../../api/duration.ts";
import type { Machine } from "../../api/machine.ts";
import { heldUntil, holdsEndAt } from "../../disruption/holds.ts";
import type { Explanation } from "../../model/conditions.ts";
import { conditionOf, holding } from "../../model/conditions.ts";
import { activeDisruptionOf } from "../../model/machine/departure.ts";
import { disruptionOf } from "../../model/machine/disruption.ts";
import { isDoomed, isWarned, pressingFrom } from "../../model/machine/facts.ts";
import { isDeleting, timeOf } from "../../model/objects.ts";
import { iso } from "../../primitives/clock.ts";
import { listed } from "../../primitives/lists.ts";
import type { Facts } from "./facts.ts";

export interface Waiting extends Explanation {
  /** When it ends at the latest, where that is known. */
  until?: string;
  /** The pods that hold it. */
  pods?: string[];
}

const HOLD = "WaitingForHold";

const waiting = ({ reason, message }: Explanation, until?: number): Waiting => ({
  reason,
  message,
  until: until && Number.isFinite(until) ? iso(until) : undefined,
});

/** A provider's deadline ends every wait, and a deletion's drainTimeout that for a budget. */
function drainEndOf(machine: Machine, { reason }: Explanation): number | undefined {
  const { metadata, spec, status } = machine;
  if (isWarned(machine)) return timeOf(status.interruption?.deadline);
  const timeout = millisOf(spec.drainTimeout);
  const moments = [metadata.deletionTimestamp, status.deletion?.drainStartedAt, status.deletion?.leftLoadBalancersAt];
  const isTimed = reason === "DrainBlocked" && isDeleting(machine) && timeout > 0;
  return isTimed ? Math.max(...moments.map(timeOf)) + timeout : undefined;
}

const IN_LINE = { reason: "WaitingForTurn", message: "waiting for its turn, behind other machines" };

/** `holdTimeout` runs only from the cordon, so before that a hold has no known end but its own. */
function holdOf({ machine, pods, now }: Facts): Waiting | undefined {
  const holders = pods.filter((pod) => heldUntil(pod) > now);
  const { heldSince, grantedAt } = disruptionOf(machine) ?? {};
  const limit = (heldSince ?? grantedAt) ? holdsEndAt(machine, now) : pressingFrom(machine);
  if (holders.length === 0 || limit <= now) return undefined;
  const names = holders.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`).sort();
  const hold = { reason: HOLD, message: `waiting for the do-not-disrupt pod ${listed(names)}` };
  return { ...waiting(hold, Math.min(limit, Math.max(...holders.map(heldUntil)))), pods: names };
}

function plannedWaitsOf(facts: Facts): (Waiting | undefined)[] {
  const { machine, proposal } = facts;
  const active = activeDisruptionOf(machine);
  if (isDoomed(machine) || !(active ?? proposal)) return [];
  const blocker = active ? active.blocker : (proposal?.blocker ?? IN_LINE);
  const opensAt = blocker?.reason === "OutsideMaintenanceWindow" ? proposal?.owner.opensAt : undefined;
  return [blocker && waiting(blocker, opensAt), holdOf(facts)];
}

/** All that keeps it from serving, or from going. */
export function waitsOf(facts: Facts): Waiting[] {
  const { machine } = facts;
  const { phase } = machine.status;
  const drain = holding(machine, "Terminating") ?? holding(machine, "Draining");
  const trouble =
    phase === "Running" || phase === "Terminating" ? holding(machine, "Stalled") : conditionOf(machine, "Ready");
  const waits = [
    drain && waiting(drain, drainEndOf(machine, drain)),
    ...plannedWaitsOf(facts),
    trouble && trouble.message !== drain?.message ? waiting(trouble) : undefined,
  ];
  // A hold that is on record is told once, with its pods as they are now.
  return [...new Map(waits.filter((wait) => wait !== undefined).map((wait) => [wait.reason, wait])).values()];
}
