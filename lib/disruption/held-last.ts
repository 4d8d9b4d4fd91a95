import type { Explanation } from "../model/conditions.ts";
import { ON_HOLD, WAITING_FOR_HOLD } from "../model/machine/disruption.ts";
import { isReady } from "../model/machine/facts.ts";
import { nameOf } from "../model/objects.ts";
import { type Budget, PATIENCE_MS } from "./budget.ts";
import { type Decision, sinceOf } from "./decision.ts";
import type { Holds } from "./holds.ts";
import { recreates } from "./owners.ts";
import { awaitingMachines, type Proposal, recordOf } from "./proposal.ts";

/** It is held, and has no successor: its cordon would take a place in the budget for a machine that cannot drain. */
export function goesLast(proposal: Proposal, holds: Holds): boolean {
  const { successor, blocker, owner } = proposal;
  const recorded = recordOf(proposal);
  if (blocker || recorded?.heldSince || recreates(owner) || (successor?.machine && isReady(successor.machine)))
    return false;
  return (recorded?.blocker?.reason === WAITING_FOR_HOLD ? holds.on(proposal) : holds.known(proposal)) !== undefined;
}

/** Why such a machine is not cordoned yet: the budget is too small for it and the `others` that are in line. */
export function deferralOf(
  proposal: Proposal,
  others: Decision[],
  budget: Budget,
  holds: Holds,
  now: number,
): Explanation | undefined {
  const hold = holds.on(proposal);
  const waiting = others.filter(({ proposal, record }) => record.stage === "Waiting" && !proposal.blocker).length;
  if (!hold || waiting === 0 || budget.roomFor(proposal) > waiting || now > sinceOf(proposal, now) + PATIENCE_MS)
    return undefined;
  const message = "waiting for the cluster's other machines to go first, since it has a do-not-disrupt pod";
  return { reason: WAITING_FOR_HOLD, message };
}

/** Recreate starts no machine until all the old ones are gone, so none goes while one of them is held. */
export function heldUpBy(proposals: Proposal[], holds: Holds): (proposal: Proposal) => Explanation | undefined {
  const rolls = proposals.filter(({ owner, action }) => action.is === "Roll" && recreates(owner));
  const [first] = rolls.filter(({ blocker, machine }) =>
    blocker ? blocker.reason === ON_HOLD : holds.on({ machine }),
  );
  // One that is held itself is cordoned meanwhile.
  const isFree = (proposal: Proposal): boolean => rolls.includes(proposal) && !holds.on(proposal);
  return (proposal) =>
    first && isFree(proposal)
      ? awaitingMachines(`waiting for ${nameOf(first.machine)} to be free to go too`)
      : undefined;
}
