import type { SimulatedCluster } from "../../cluster.ts";
import type { Topic } from "../topic.ts";
import { checkBudget } from "./budget.ts";
import { checkGrants } from "./grants.ts";
import { checkHolds } from "./holds.ts";
import { watchMembers } from "./members.ts";
import { watchOwners } from "./owners.ts";
import { checkPools } from "./pools.ts";
import { disruptionDifferences, disruptionLeaks } from "./rest.ts";
import { disruptionScenarios } from "./scenarios.ts";
import { disruptionSchedule } from "./schedule.ts";
import { checkTaints } from "./taints.ts";

const totals = new WeakMap<SimulatedCluster, Record<string, number>>();

export const disruptions: Topic = {
  scenarios: disruptionScenarios,
  schedule: disruptionSchedule,
  differences: disruptionDifferences,
  leaks: disruptionLeaks,
  totals: (cluster) => totals.get(cluster) ?? {},
  watch(observer) {
    const onlooker = { ...observer, owners: watchOwners(observer), members: watchMembers(observer) };
    const checks = [checkBudget(onlooker), checkHolds(onlooker), checkPools(onlooker)];
    const counts: Record<string, number> = {};
    totals.set(observer.cluster, counts);
    checkTaints(observer);
    checkGrants(onlooker, (taking) => {
      const name = `machines ${taking.how} for ${taking.grant.reason}`;
      counts[name] = (counts[name] ?? 0) + 1;
      for (const check of checks) check(taking);
    });
  },
};
