import type { Disruption } from "../../api/disruption.ts";
import { millisOf } from "../../api/duration.ts";
import type { Machine } from "../../api/machine.ts";
import { heldUntil, holdsEndAt } from "../../disruption/holds.ts";
import type { Explanation } from "../../model/conditions.ts";
import { conditionOf, holding } from "../../model/conditions.ts";
import { activeDisruptionOf } from "../../model/machine/departure.ts";
import { disruptionOf, grantOf } from "../../model/machine/disruption.ts";
import { isDoomed, isWarned } from "../../model/machine/facts.ts";
import { isDeleting, timeOf } from "../../model/objects.ts";
import { iso } from "../../primitives/clock.ts";
import { listed } from "../../primitives/lists.ts";
import type { Facts } from "./facts.ts";

export interface Waiting extends Explanation {
  /** When the wait ends at the latest, if time alone ends it. */
  until?: string;
  /** The pods that hold it. */
  pods?: string[];
}

const waiting = ({ reason, message }: Explanation, until?: number): Waiting => ({
  reason,
  message,
  until: until && Number.isFinite(until) ? iso(until) : undefined,
});

/** A provider's deadline ends every wait, and drainTimeout those for pods. */
function drainEndOf(machine: Machine, { reason }: Explanation): number | undefined {
  const { metadata, spec, status } = machine;
  if (isWarned(machine)) return timeOf(status.interruption?.deadline);
  const timeout = millisOf(spec.drainTimeout);
  const moments = [metadata.deletionTimestamp, status.deletion?.drainStartedAt, status.deletion?.leftLoadBalancersAt];
  const from = isDeleting(machine) ? Math.max(...moments.map(timeOf)) : timeOf(grantOf(machine)?.grantedAt);
  return reason.startsWith("Drain") && timeout > 0 && from > 0 ? from + timeout : undefined;
}

/** Holds delay only a planned disruption, and `holdTimeout` runs only from the cordon. */
function holdOf({ machine, pods, now }: Facts, { stage }: Disruption): Waiting | undefined {
  const holders = pods.filter((pod) => heldUntil(pod) > now);
  const limit = stage === "Held" || stage === "Draining" ? holdsEndAt(machine, now) : Number.POSITIVE_INFINITY;
  if (holders.length === 0 || limit <= now) return undefined;
  const names = holders.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  const message = `the do-not-disrupt annotation of pod ${listed(names)}`;
  return { ...waiting({ reason: "Held", message }, Math.min(limit, Math.max(...holders.map(heldUntil)))), pods: names };
}

function plannedWaitsOf(facts: Facts): (Waiting | undefined)[] {
  const { machine } = facts;
  const planned = isDeleting(machine) ? activeDisruptionOf(machine) : disruptionOf(machine);
  if (!planned || isDoomed(machine)) return [];
  return [planned.blocker && waiting(planned.blocker), holdOf(facts, planned)];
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
  return waits.filter((wait) => wait !== undefined);
}
