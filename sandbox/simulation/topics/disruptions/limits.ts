import type { PlannedReason } from "../../../../lib/api/disruption.ts";
import type { Budget } from "../../../../lib/api/disruption-policy.ts";
import { share } from "../../invariants/limits.ts";
import { onWrite } from "../../invariants/observer.ts";
import { FOREVER, type History, openingAt, record, valuesSince } from "./history.ts";
import type { Onlooker } from "./members.ts";

export interface Limits {
  machines: number;
  zones: number;
}

/** Gives the loosest limits that a reason has had since a moment. */
export function watchLimits(onlooker: Onlooker): (reason: PlannedReason, since: number) => Limits {
  const { cluster, now, owners, members } = onlooker;
  const policies: History<Budget[]> = [{ value: [], until: FOREVER }];
  onWrite(cluster, "policies", ({ object, isGone }) => record(policies, (!isGone && object.spec.budgets) || [], now()));

  return (reason, since) => {
    const size = members.since(since).length;
    const allowed = owners
      .all()
      .filter(({ goneAt }) => goneAt >= since)
      .flatMap(({ terms }) => valuesSince(terms, since).map(({ allows }) => allows));
    const byDefault = Math.max(Math.ceil(size / 10), 1, ...allowed);
    const machinesOf = ({ machines }: Budget): number => share(machines, size, Math.ceil);
    // A window that cannot be read is always open.
    const opens = ({ during }: Budget, moment: number, by: number): boolean =>
      during?.some((window) => (openingAt(window, moment) ?? -FOREVER) <= by) ?? true;

    const limits = valuesSince(policies, since).map((budgets): Limits => {
      const own = budgets.filter((budget) => (budget.reasons?.includes(reason) ?? true) && opens(budget, since, now()));
      const throughout = own.filter((budget) => opens(budget, now(), since));
      if (throughout.length === 0) return { machines: Math.max(byDefault, ...own.map(machinesOf)), zones: FOREVER };
      return {
        machines: Math.min(...throughout.map(machinesOf)),
        zones: Math.min(...throughout.map(({ zones = FOREVER }) => zones)),
      };
    });
    return {
      machines: Math.max(...limits.map(({ machines }) => machines)),
      zones: Math.max(...limits.map(({ zones }) => zones)),
    };
  };
}
