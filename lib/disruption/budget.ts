import type { PlannedReason } from "../api/disruption.ts";
import type { Machine } from "../api/machine.ts";
import type { Explanation } from "../model/conditions.ts";
import { isReady, isUnschedulable, zoneOf } from "../model/machine/facts.ts";
import { nameOf, timeOf } from "../model/objects.ts";
import { listed } from "../primitives/lists.ts";
import type { Limits } from "./limits.ts";
import type { Outage } from "./outages.ts";
import type { Proposal } from "./proposal.ts";
import { followsAdvice } from "./proposal.ts";

/** A machine that has waited for this long lets none pass it, though it is held or their reasons' budgets are larger. */
export const PATIENCE_MS = 3_600_000;

/** The cluster's budget, as one plan spends it. */
export interface Budget {
  /** Why this machine may not leave service now. Those that come first must ask first. */
  refusalOf(proposal: Proposal, since: number): Explanation | undefined;
  /** How many more machines may be out of service for its reason. */
  roomFor(proposal: Proposal): number;
  spend(proposal: Proposal): void;
}

export function budgetOf(present: Outage[], limitFor: Limits, now: number): Budget {
  const outages = [...present];
  let overdue: Machine | undefined;

  function excessOver(others: Outage[], { reason, machine }: Proposal): string | undefined {
    const limit = limitFor(reason);
    const zones = new Set(others.flatMap((each) => each.zones));
    if (others.length >= limit.machines) {
      // In a large cluster the names change all the time, and each change would be a write.
      const names =
        others.length > 3 ? "" : `; out now: ${[...new Set(others.map(({ name }) => name))].sort().join(", ")}`;
      return `allows ${limit.machines} out of service at once for ${reason}${names}`;
    }
    if (new Set([...zones, zoneOf(machine) ?? ""]).size <= limit.zones) return undefined;
    return `allows machines out of service in ${limit.zones} of the zones at once; out now: ${listed([...zones].sort())}`;
  }

  return {
    refusalOf(proposal, since) {
      const { machine } = proposal;
      const others = outages.filter((each) => each.machine !== machine && (each.only?.(proposal) ?? true));
      // One that is out already costs nothing more. Its pods may still run, so no more than the limit are drained.
      const isOut = outages.some((each) => each.machine === machine) && (!isReady(machine) || isUnschedulable(machine));
      const excess = excessOver(isOut ? others.filter(({ isDraining }) => isDraining) : others, proposal);
      if (excess) {
        const willPass =
          excessOver(
            others.filter(({ only }) => !only),
            proposal,
          ) !== undefined;
        if (willPass && now > since + PATIENCE_MS) overdue ??= machine;
        return { reason: "WaitingForBudget", message: `waiting for the cluster's disruption budget, which ${excess}` };
      }
      if (isOut || !overdue) return undefined;
      const message = `waiting for the cluster's disruption budget, behind ${nameOf(overdue)}, which has waited longer`;
      return { reason: "WaitingForBudget", message };
    },
    roomFor: ({ reason }) => limitFor(reason).machines - outages.length,
    spend({ machine }) {
      const outage = { name: nameOf(machine), zones: [zoneOf(machine) ?? ""], machine, isDraining: true };
      const index = outages.findIndex((each) => each.machine === machine);
      outages[index < 0 ? outages.length : index] = outage;
    },
  };
}

const HOUR = 3_600_000;

/** How much later than it asked a reason's turn comes: deadlines first, then security, then savings. None waits for ever. */
const DELAY: Record<PlannedReason, number> = {
  Advice: -24 * HOUR,
  Rollout: 0,
  Upgrade: 0,
  MaxAge: 0,
  ReturnToSpot: 12 * HOUR,
  Consolidation: 12 * HOUR,
};

/** A rollout may have all its machines in line at once, so each time that it moves on it goes to the back. */
export function turnOf(proposal: Proposal, since: number): number {
  const { reason, action, owner } = proposal;
  if (followsAdvice(proposal)) return since + DELAY.Advice;
  return Math.max(since, action.is === "Roll" ? timeOf(owner.deployment?.status.progressedAt) : 0) + DELAY[reason];
}
