import type { Machine } from "../../api/machine.ts";
import { iso } from "../../primitives/clock.ts";
import { conditionOf, type Explanation } from "../conditions.ts";
import { type DeploymentPlan, type DeploymentView, planDeployment } from "../deployment/plan.ts";
import { OVERDUE, templateHashOf } from "../deployment/revisions.ts";
import { footprintOf, type Tally } from "../deployment/tally.ts";
import { isReady } from "../machine/facts.ts";
import { type Maintenance, maintenanceAt } from "../policy.ts";
import { atSize } from "../set/scale-down.ts";
import { templateIdOf, templateOf } from "./joining.ts";
import { planRollout, type RolloutPlan } from "./rollout.ts";

/** The upgrade of a deployment's machines, across all its sets. */
export function planDeploymentUpgrade(view: DeploymentView): RolloutPlan {
  const { deployment, now } = view;
  const { replicas, maintenanceWindows } = deployment.spec;
  const roll = planDeployment(view);
  const maintenance = maintenanceAt(maintenanceWindows, now);
  const plan = planRollout({
    owner: deployment,
    machines: roll.tallies.flatMap(upgradableIn),
    template: wantedTemplate(view, roll),
    hold: holdOf(view, roll, maintenance),
    replicas,
    now,
  });
  return { ...plan, at: plan.status?.state === "Held" ? maintenance.opensAt : undefined };
}

/** A machine that its set is about to delete is neither upgraded nor counted on. */
function upgradableIn({ set, own }: Tally): Machine[] {
  if (!set) return [];
  const outgoing = new Set(own.successors.flatMap((each) => (isReady(each.successor) ? each.predecessor : [])));
  const staying = atSize(set, own, 0).staying.filter((machine) => !outgoing.has(machine));
  return [...staying, ...own.successors.map(({ successor }) => successor)];
}

/** From the spec and the class, not the status, so that a template that comes with the request is not taken for newer. */
function wantedTemplate({ deployment, class: { snapshot } }: DeploymentView, roll: DeploymentPlan): string | undefined {
  if (roll.current?.set) return templateOf(roll.current.set);
  if (!roll.current || !snapshot) return undefined;
  return templateIdOf(templateHashOf(deployment.spec.template, snapshot), snapshot.resolved.image?.id);
}

function holdOf({ deployment }: DeploymentView, roll: DeploymentPlan, window: Maintenance): Explanation | undefined {
  const { spec } = deployment;
  if (spec.paused) return { reason: "Paused", message: "the upgrade waits for spec.paused to be cleared" };
  if (window.problem) return window.problem;
  if (window.opensAt !== undefined) {
    const message = `the upgrade waits for the next maintenance window, at ${iso(window.opensAt)}`;
    return { reason: "OutsideMaintenanceWindow", message };
  }
  // Both would spend the same budget. A roll that is past its deadline spends nothing.
  const hasOld = roll.tallies.some((tally) => tally !== roll.current && footprintOf(tally) > 0);
  const isStuck = conditionOf(deployment, "Progressing")?.reason === OVERDUE;
  if (!roll.isRolling || !hasOld || isStuck || spec.strategy.type === "OnDelete") return undefined;
  return { reason: "WaitingForRollout", message: "the upgrade waits for the old machines to be replaced" };
}
