import { isDue, rolloutFingerprintOf } from "../../actions/upgrade-rollout.ts";
import { soon, toControlPlane } from "../../actions/wakes.ts";
import { CONTROL_PLANE, ControlPlaneMachineSets } from "../../api/control-plane-machine-set.ts";
import { Machines } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import { Leases, Nodes } from "../../kube/kinds.ts";
import { differs } from "../../model/conditions.ts";
import { planControlPlane } from "../../model/control-plane/plan.ts";
import { classRefOf, isActive, viewOf } from "../../model/control-plane/view.ts";
import { intentOf, isDeleting, isHeld, isPaused, labelOf, nameOf } from "../../model/objects.ts";
import { ownRequestOf } from "../../model/upgrade/facts.ts";
import type { Wake } from "../../runtime/keys.ts";
import { interest } from "../../runtime/loop.ts";
import type { Loop, Snapshot } from "../loop.ts";
import { statusOf } from "./status.ts";
import { controlPlaneStep } from "./step.ts";

export const controlPlaneLoop: Loop = {
  name: "control-plane",
  side: "core",
  step: controlPlaneStep,
  due,
  permissions: [
    { scope: "namespace", kind: ControlPlaneMachineSets, verbs: ["get", "list", "watch", "patch"] },
    { scope: "namespace", kind: ControlPlaneMachineSets, subresource: "status", verbs: ["patch"] },
    { scope: "namespace", kind: Machines, verbs: ["list", "watch", "create", "patch", "delete"] },
    { scope: "namespace", kind: MachineClasses, verbs: ["get"] },
    { scope: "namespace", kind: Leases, verbs: ["get"] },
    { scope: "workload", kind: Nodes, verbs: ["list"] },
  ],
  interests: [
    interest({
      kind: ControlPlaneMachineSets,
      side: "control",
      fingerprint: (set) => [intentOf(set), ownRequestOf(set)],
      wakes: (_, change) => (change === "Deleted" ? [] : [toControlPlane]),
    }),
    interest({
      kind: Machines,
      side: "control",
      fingerprint: (machine) =>
        labelOf(machine, CONTROL_PLANE.index) && [
          isDeleting(machine),
          isPaused(machine),
          rolloutFingerprintOf(machine),
        ],
      wakes: (machine) => (labelOf(machine, CONTROL_PLANE.index) ? [soon(toControlPlane)] : []),
    }),
  ],
};

function due({ cluster, controlPlane: set, classes, machines, nodes, now }: Snapshot): Wake[] {
  if (!set || isPaused(set)) return [];
  if (isDeleting(set) || (isActive(set) && !isHeld(set)) || set.status.creating || set.status.deleting) {
    return [toControlPlane];
  }
  const machineClass = classes.find((each) => nameOf(each) === classRefOf(set).name);
  const view = viewOf({
    set,
    machines,
    machineClass,
    nodes,
    providers: cluster.providers.map(({ name }) => name),
    now,
  });
  const plan = planControlPlane(view);
  const hasWork = plan.patches.length > 0 || (plan.acts && (plan.move?.create !== undefined || plan.move?.delete));
  return hasWork || isDue(set, plan.upgrade) || differs(set, statusOf(view, plan)) ? [toControlPlane] : [];
}
