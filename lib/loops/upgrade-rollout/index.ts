import { actOnRollout, hasRequest, isDue, rolloutFingerprintOf } from "../../actions/upgrade-rollout.ts";
import { mirrorPatchFor } from "../../actions/upgrade-status.ts";
import { soon, toDeployment } from "../../actions/wakes.ts";
import { type Machine, Machines } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import { type MachineDeployment, MachineDeployments } from "../../api/machine-deployment.ts";
import { MachineSets } from "../../api/machine-set.ts";
import { LABEL } from "../../api/names.ts";
import { stateOf } from "../../model/class/snapshot.ts";
import { classRefOf } from "../../model/deployment/sets.ts";
import { isDeleting, isPaused, labelOf, nameOf } from "../../model/objects.ts";
import { planDeploymentUpgrade } from "../../model/upgrade/deployment.ts";
import { assignmentOf, ownRequestOf } from "../../model/upgrade/facts.ts";
import type { Wake } from "../../runtime/keys.ts";
import { interest } from "../../runtime/loop.ts";
import { DONE, type Outcome, type Step } from "../../runtime/step.ts";
import type { Loop, Snapshot } from "../loop.ts";

const toRollout = (name: string): Wake => ({ loop: "upgrade-rollout", name });

const isLeftAlone = (deployment: MachineDeployment): boolean => isPaused(deployment) || isDeleting(deployment);

export const upgradeRolloutLoop: Loop = {
  name: "upgrade-rollout",
  side: "core",
  step: rolloutStep,
  due,
  permissions: [
    { scope: "namespace", kind: MachineDeployments, verbs: ["get", "list", "watch", "patch"] },
    { scope: "namespace", kind: MachineDeployments, subresource: "status", verbs: ["patch"] },
    { scope: "namespace", kind: MachineSets, verbs: ["list"] },
    { scope: "namespace", kind: MachineClasses, verbs: ["get"] },
    { scope: "namespace", kind: Machines, verbs: ["list", "watch", "patch"] },
  ],
  interests: [
    interest({
      kind: MachineDeployments,
      side: "control",
      fingerprint(deployment) {
        if (!hasRequest(deployment)) return false;
        const { replicas, availableReplicas, revision } = deployment.status;
        const counts = [replicas, availableReplicas, revision];
        return [ownRequestOf(deployment), deployment.metadata.generation, isPaused(deployment), counts];
      },
      wakes: (deployment, change) =>
        change !== "Deleted" && hasRequest(deployment) ? [toRollout(nameOf(deployment))] : [],
    }),
    interest({ kind: Machines, side: "control", fingerprint: rolloutFingerprintOf, wakes: wakesOfMachine }),
  ],
};

function wakesOfMachine(machine: Machine): Wake[] {
  const name = labelOf(machine, LABEL.deployment);
  return name && rolloutFingerprintOf(machine) ? [soon(toRollout(name))] : [];
}

async function rolloutStep(step: Step, name: string): Promise<Outcome> {
  const { control } = step;
  const deployment = await control.get(MachineDeployments, name);
  if (!deployment || isLeftAlone(deployment)) return DONE;

  const labels = { [LABEL.deployment]: name };
  const reference = classRefOf(deployment);
  const sets = await control.list(MachineSets, { labels });
  const [machines, found] = await Promise.all([
    control.list(Machines, { labels }),
    control.get(MachineClasses, reference.name),
  ]);
  const providers = step.cluster.providers.map((provider) => provider.name);
  const view = { deployment, sets, machines, providers, class: stateOf(reference, found), now: step.now() };
  const plan = planDeploymentUpgrade(view);
  if ((await actOnRollout(step, MachineDeployments, deployment, plan)) !== deployment) {
    step.wake(soon(toDeployment(name), deployment.spec.replicas));
  }
  return { at: plan.at };
}

function due({ cluster, classes, deployments, sets, machines, now }: Snapshot): Wake[] {
  const providers = cluster.providers.map(({ name }) => name);
  const assigning = new Set(machines.filter(assignmentOf).map((machine) => labelOf(machine, LABEL.deployment)));

  function hasWork(deployment: MachineDeployment): boolean {
    const name = nameOf(deployment);
    if (!hasRequest(deployment) && !assigning.has(name)) return mirrorPatchFor(deployment) !== undefined;
    const reference = classRefOf(deployment);
    const found = classes.find((each) => nameOf(each) === reference.name);
    const own = machines.filter((machine) => labelOf(machine, LABEL.deployment) === name);
    const view = { deployment, sets, machines: own, providers, class: stateOf(reference, found), now };
    return isDue(deployment, planDeploymentUpgrade(view));
  }
  return deployments.filter((each) => !isLeftAlone(each) && hasWork(each)).map((each) => toRollout(nameOf(each)));
}
