import { plannedReason } from "../../../../lib/api/disruption.ts";
import { type Fields, merged } from "../../../kube/objects.ts";
import { disruptionPolicy, machineDeployment } from "../../manifests.ts";
import type { Dice } from "../../random.ts";
import { anyStrategy } from "../../schedule/specs.ts";

export const DEDICATED = { key: "example.com/dedicated", value: "batch", effect: "NoExecute" };
export const SURGELESS = { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } };

export const withTaints = (...taints: Fields[]): Fields => ({ template: { spec: { nodeTemplate: { taints } } } });

/** Open every other minute. */
export const briefWindows = (dice: Dice): Fields[] => [
  { schedule: `${dice.between(0, 1)}-59/2 * * * *`, duration: "1m" },
];

export function anyPolicy(dice: Dice): Fields {
  const reasons = (): string[] => [...new Set([1, 2].map(() => dice.pick(plannedReason.options)))];
  const exceptions = [
    () => ({ machines: dice.pick([0, 1]), reasons: reasons() }),
    () => ({ machines: dice.pick([0, 1]), during: briefWindows(dice) }),
    () => ({ machines: 0, reasons: reasons(), during: [{ schedule: "0 0 * * *", duration: "1h", timeZone: "Mars" }] }),
    () => ({ machines: "100%", zones: dice.pick([1, 1, 2]) }),
  ];
  const budgets = [
    ...(dice.chance(0.8) ? [{ machines: dice.pick([1, 1, 2, "20%", "50%"]) }] : []),
    ...exceptions.filter(() => dice.chance(0.25)).map((budget) => budget()),
  ];
  return disruptionPolicy({ budgets, podSurge: dice.pick(["Auto", "Auto", "Never"]) });
}

export const anyHoldTimeout = (dice: Dice): Fields => ({
  template: { spec: { holdTimeout: dice.pick(["45s", "2m"]) } },
});

/** One of the deployments that share the workers' class. */
export function anyNeighbour(dice: Dice, name: string): Fields {
  const timeouts = { creationTimeout: "2m", healthTimeout: "30s", drainTimeout: "30s" };
  const spec = {
    replicas: dice.pick([1, 1, 2]),
    strategy: anyStrategy(dice),
    returnToSpotAfter: "40s",
    template: { spec: { ...timeouts, interruption: { rebalance: "Replace" } } },
  };
  return machineDeployment(merged(spec, anyHoldTimeout(dice)), name);
}
