import type { SimulatedCluster } from "../../cluster.ts";
import type { Topic } from "../topic.ts";
import { checkLimits } from "./limits.ts";
import { onPurchase } from "./purchases.ts";
import { poolScenarios } from "./scenarios.ts";
import { poolSchedule, served } from "./schedule.ts";
import { checkBuyingOnce } from "./twice.ts";

const purchases = new WeakMap<SimulatedCluster, number>();

export const pools: Topic = {
  scenarios: poolScenarios,
  schedule: poolSchedule,
  totals: (cluster) => ({ "machines bought by pools": purchases.get(cluster) ?? 0 }),
  *differences(cluster) {
    for (const { metadata } of served.get(cluster)?.flatMap((workload) => workload.pending()) ?? [])
      yield `the pod ${metadata.name} has no Node`;
  },
  watch(observer) {
    const { cluster } = observer;
    checkLimits(observer);
    checkBuyingOnce(observer);
    onPurchase(observer, (_, bought) => purchases.set(cluster, (purchases.get(cluster) ?? 0) + bought.length));
  },
};
