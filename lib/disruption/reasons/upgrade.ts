import { stateOf } from "../../model/class/snapshot.ts";
import { planControlPlane } from "../../model/control-plane/plan.ts";
import { classRefOf } from "../../model/deployment/sets.ts";
import { createdAt, nameOf } from "../../model/objects.ts";
import { planDeploymentUpgrade } from "../../model/upgrade/deployment.ts";
import type { RolloutPlan } from "../../model/upgrade/rollout.ts";
import type { Owner } from "../owners.ts";
import type { Reason } from "../proposal.ts";
import { awaitingMachines } from "../proposal.ts";
import type { ClusterView } from "../view.ts";
import { controlPlaneIn } from "../view.ts";
/** The machines that have yet to be handed their owner's request for an in-place upgrade, the oldest first. */
export const upgrade: Reason = (owner, view) => {
  const recorded = (owner.deployment ?? owner.controlPlane)?.status.upgrade;
  const request = recorded?.request;
  if (request === undefined || (recorded?.state !== "InProgress" && recorded?.state !== "Held")) return [];
  const plan = planOf(owner, view);
  if (plan?.status?.request !== request) return [];

  const blocker = plan.hold ? awaitingMachines(plan.hold.message) : owner.closed;
  return plan.waiting
    .toSorted((a, b) => createdAt(a) - createdAt(b) || (nameOf(a) < nameOf(b) ? -1 : 1))
    .map((machine) => ({ reason: "Upgrade", owner, machine, action: { is: "Upgrade", request }, blocker }));
};

function planOf(owner: Owner, view: ClusterView): RolloutPlan | undefined {
  const { deployment, controlPlane, machines } = owner;
  if (controlPlane) return planControlPlane(controlPlaneIn(controlPlane, view)).upgrade;
  if (!deployment) return undefined;
  const reference = classRefOf(deployment);
  const found = view.classes.find((each) => nameOf(each) === reference.name);
  return planDeploymentUpgrade({ ...view, deployment, machines, class: stateOf(reference, found) });
}
