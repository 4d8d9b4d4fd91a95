import type { Machine } from "../api/machine.ts";
import type { Explanation } from "../model/conditions.ts";
import { disruptionOf, grantOf } from "../model/machine/disruption.ts";
import { hasJoined, pressingFrom } from "../model/machine/facts.ts";
import { nodesByInstance } from "../model/nodes.ts";
import { isPaused, nextOf } from "../model/objects.ts";
import { hasUpgradeInFlight } from "../model/upgrade/facts.ts";
import { holdOn } from "./holds.ts";
import type { Limits } from "./limits.ts";
import type { Owner } from "./owners.ts";
import { isRollingOut, PAUSED } from "./owners.ts";
import type { Proposal } from "./proposal.ts";
import { awaitingMachines, isUrgent } from "./proposal.ts";
import { REASONS } from "./reasons/index.ts";
import type { ClusterView } from "./view.ts";
/** One proposal for each machine that some reason wants now, and when another falls due. */
export function proposalsIn(
  view: ClusterView,
  owners: Owner[],
  limitFor: Limits,
): { proposals: Proposal[]; at?: number } {
  const { now } = view;
  const all = owners.flatMap((owner) => REASONS.flatMap((reason) => reason(owner, view)));
  const due = all.filter(({ dueAt = 0 }) => dueAt <= now);
  const nodeOf = nodesByInstance(due.length > 0 ? view.nodes : []);

  function blockerOf(proposal: Proposal): Explanation | undefined {
    const { machine, reason, blocker } = proposal;
    if (isPaused(machine)) return PAUSED;
    if (isUrgent(proposal, now)) return blocker;
    const node = nodeOf(machine.spec.providerID);
    const [key, what] = holdOn(machine) ? [holdOn(machine), "it"] : [node && holdOn(node), "its Node"];
    if (key) return { reason: ON_HOLD, message: `kept from its ${reason} while ${what} has the annotation ${key}` };
    return blocker ?? limitFor(reason).closed ?? (wantsSurge(proposal) ? surgeTaken(proposal.owner) : undefined);
  }

  const chosen = new Map<Machine, Proposal>();
  for (const proposal of due.map((each) => ({ ...each, blocker: blockerOf(each) }))) {
    // An upgrade that has begun is seen through.
    if (grantOf(proposal.machine) && hasUpgradeInFlight(proposal.machine) && isUpgrading(proposal, now)) continue;
    const rival = chosen.get(proposal.machine);
    if (rival && standing(rival) >= standing(proposal)) continue;
    chosen.delete(proposal.machine);
    chosen.set(proposal.machine, proposal);
  }

  const moments = due.flatMap(({ owner, machine }) => [owner.opensAt, pressingFrom(machine) + 1]);
  const next = all.reduce((first, { dueAt = 0 }) => (dueAt > now ? Math.min(first, dueAt) : first), Infinity);
  return { proposals: [...chosen.values()], at: nextOf(now, [next, ...new Set(moments)]) };
}

/** The blocker of a machine that a person has annotated, or whose Node. */
export const ON_HOLD = "OnHold";

/** Of two proposals for one machine, that wins which is not blocked, and then that which has something to show. */
function standing({ action, blocker, successor }: Proposal): number {
  const hasCome = action.is === "Roll" ? successor?.machine && hasJoined(successor.machine) : successor;
  return (blocker ? 0 : 2) + (hasCome ? 1 : 0);
}

const isUpgrading = (proposal: Proposal, now: number): boolean =>
  disruptionOf(proposal.machine)?.reason === "Upgrade" && !isUrgent(proposal, now);

const wantsSurge = ({ action, successor }: Proposal): boolean => action.is === "Renew" && !successor;

const surgeTaken = (owner: Owner): Explanation | undefined =>
  isRollingOut(owner) ? awaitingMachines("waiting for the rollout to end") : undefined;
