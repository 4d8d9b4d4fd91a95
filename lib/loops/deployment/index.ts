import { KINDS, readingCRDs } from "../../actions/crds.ts";
import { inlinePatchFor, isStray } from "../../actions/set-owners.ts";
import { soon, toDeployment, toOwnerOf } from "../../actions/wakes.ts";
import { Machines } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import { MachineDeployments } from "../../api/machine-deployment.ts";
import { MachineSets } from "../../api/machine-set.ts";
import { LABEL } from "../../api/names.ts";
import { Leases, Nodes } from "../../kube/kinds.ts";
import { isAutoscaled } from "../../model/autoscaler.ts";
import { stateOf } from "../../model/class/snapshot.ts";
import { differs } from "../../model/conditions.ts";
import { planDeployment } from "../../model/deployment/plan.ts";
import { classRefOf, setPatchesFor } from "../../model/deployment/sets.ts";
import { intentOf, isDeleting, isHeld, isPaused, isReleased, labelOf, nameOf } from "../../model/objects.ts";
import { groupBy } from "../../primitives/lists.ts";
import type { Wake } from "../../runtime/keys.ts";
import { interest } from "../../runtime/loop.ts";
import type { Loop, Snapshot } from "../loop.ts";
import { capacityPatchFor } from "./capacity.ts";
import { pausedStatusOf, statusOf } from "./status.ts";
import { deploymentStep } from "./step.ts";

export const deploymentLoop: Loop = {
  name: "deployment",
  side: "core",
  step: deploymentStep,
  due,
  permissions: [
    { scope: "namespace", kind: MachineDeployments, verbs: ["get", "list", "watch", "patch"] },
    { scope: "namespace", kind: MachineDeployments, subresource: "status", verbs: ["patch"] },
    { scope: "namespace", kind: MachineSets, verbs: ["list", "watch", "create", "patch", "delete"] },
    { scope: "namespace", kind: MachineClasses, verbs: ["get", "create", "patch"] },
    { scope: "namespace", kind: Machines, verbs: ["list"] },
    { scope: "namespace", kind: Leases, verbs: ["get"] },
    { scope: "workload", kind: Nodes, verbs: ["list"] },
    readingCRDs(...KINDS),
  ],
  interests: [
    interest({
      kind: MachineDeployments,
      side: "control",
      fingerprint: intentOf,
      wakes: (deployment, change) => (change === "Deleted" ? [] : [toDeployment(nameOf(deployment))]),
    }),
    interest({
      kind: MachineSets,
      side: "control",
      fingerprint: (set) => [isDeleting(set), set.spec.replicas],
      wakes: (set) => toOwnerOf(set).map((wake) => soon(wake, set.spec.replicas)),
    }),
  ],
};

function due({ cluster, classes, deployments, sets, machines, now }: Snapshot): Wake[] {
  const providers = cluster.providers.map(({ name }) => name);
  const setsOf = groupBy(sets, (set) => labelOf(set, LABEL.deployment));
  const machinesOf = groupBy(machines, (machine) => labelOf(machine, LABEL.deployment));

  return deployments
    .filter((deployment) => {
      const name = nameOf(deployment);
      if (isReleased(deployment) || (isPaused(deployment) && isDeleting(deployment))) return false;
      if (isPaused(deployment))
        return differs(deployment, pausedStatusOf(deployment, setsOf.get(name) ?? [], machinesOf.get(name) ?? [], now));
      if (isDeleting(deployment) || !isHeld(deployment)) return true;
      const reference = classRefOf(deployment);
      const found = classes.find((each) => nameOf(each) === reference.name);
      if (deployment.spec.template.spec.class && (!found || inlinePatchFor(deployment, found))) return true;

      const { snapshot, problem } = stateOf(reference, found);
      const view = {
        deployment,
        sets: setsOf.get(name) ?? [],
        machines: machinesOf.get(name) ?? [],
        class: { snapshot, problem },
        providers,
        allSets: isAutoscaled(deployment) ? sets : undefined,
        now,
      };
      const plan = planDeployment(view);
      if (plan.creation || plan.expired.length > 0 || setPatchesFor(view, plan).length > 0 || view.sets.some(isStray))
        return true;
      return differs(deployment, statusOf(view, plan).status) || capacityPatchFor(view, plan);
    })
    .map((deployment) => toDeployment(nameOf(deployment)));
}
