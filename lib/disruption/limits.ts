import type { IntOrPercent } from "../api/common.ts";
import { amountOf } from "../api/common.ts";
import type { PlannedReason } from "../api/disruption.ts";
import type { DisruptionPolicy } from "../api/disruption-policy.ts";
import type { Explanation } from "../model/conditions.ts";
import { hasJoined } from "../model/machine/facts.ts";
import { maintenanceAt } from "../model/policy.ts";
import { sum } from "../primitives/lists.ts";
import type { Owner } from "./owners.ts";
import { recreates } from "./owners.ts";
import type { ClusterView } from "./view.ts";

const DEFAULT_SHARE = "10%";

/** What the cluster allows for one reason, now. */
export interface Limit {
  machines: number;
  zones: number;
  /** Why it allows none. */
  closed?: Explanation;
}

export type Limits = (reason: PlannedReason) => Limit;

const HIDDEN = {
  reason: "BudgetUnreadable",
  message: "Drover may not read the DisruptionPolicy; apply the output of `drover manifests`",
};

/** `strangers` is how many Nodes count towards the cluster's size though they have no Machine. */
export function limitsIn({ policy, isPolicyHidden, frozen, now }: ClusterView, owners: Owner[], strangers = 0): Limits {
  // A surge does not raise a percentage, and nor do machines that have yet to join.
  const size =
    strangers + sum(owners, ({ replicas, machines }) => Math.min(replicas, machines.filter(hasJoined).length));
  const shareOf = (amount: IntOrPercent): number => amountOf(amount, Math.max(1, size), Math.ceil);
  const byDefault = owners.reduce((most, owner) => Math.max(most, allowedBy(owner)), shareOf(DEFAULT_SHARE));
  const current = (policy?.spec.budgets ?? []).filter(({ during }) => {
    const { isOpen, problem } = maintenanceAt(during, now);
    return isOpen || problem;
  });

  return (reason) => {
    if (frozen || isPolicyHidden) return { machines: 0, zones: 0, closed: frozen ?? HIDDEN };
    const budgets = current.filter(({ reasons }) => reasons?.includes(reason) ?? true);
    const machines = budgets.length > 0 ? Math.min(...budgets.map((each) => shareOf(each.machines))) : byDefault;
    const zones = Math.min(...budgets.map((each) => each.zones ?? Infinity));
    const message = `the DisruptionPolicy's budget allows no machine out of service for ${reason} now`;
    return { machines, zones, closed: machines > 0 ? undefined : { reason: "WaitingForBudget", message } };
  };
}

/** How many of its machines an owner would have out of service at once, if it were alone. */
function allowedBy(owner: Owner): number {
  const { replicas, surge, unavailable } = owner;
  // A pool's surge is the default share too, but of places that may still be empty.
  if (replicas === 0 || owner.pool) return 1;
  return recreates(owner) ? Math.max(replicas, surge + unavailable) : surge + unavailable;
}

/** A budget whose window cannot be read applies always. */
export function unreadableWindowIn({ spec }: DisruptionPolicy, now: number): Explanation | undefined {
  const problems = (spec.budgets ?? []).flatMap(({ during }, index) => {
    const { problem } = maintenanceAt(during, now, `budgets[${index}].during`);
    return problem ? [{ ...problem, message: `${problem.message}; so that budget applies always` }] : [];
  });
  return problems[0];
}
