import { findOutdatedCRDs, hasOlderCRD } from "../../actions/crds.ts";
import { hold } from "../../actions/ownership.ts";
import { recheck } from "../../actions/recheck.ts";
import { adoptStrays, dissolve, readClass } from "../../actions/set-owners.ts";
import { announce, writeStatus } from "../../actions/status.ts";
import { soon, toDisruption, toLaunchOfSet, toSet } from "../../actions/wakes.ts";
import { Machines } from "../../api/machine.ts";
import { type MachineDeployment, MachineDeployments } from "../../api/machine-deployment.ts";
import { MachineSets } from "../../api/machine-set.ts";
import { LABEL } from "../../api/names.ts";
import { isAutoscaled, looksReset } from "../../model/autoscaler.ts";
import { stateOf } from "../../model/class/snapshot.ts";
import { conditionOf, holding } from "../../model/conditions.ts";
import { type DeploymentPlan, type DeploymentView, planDeployment } from "../../model/deployment/plan.ts";
import { ROLLED_OUT } from "../../model/deployment/revisions.ts";
import { classRefOf, currentRevision, newSetFor, setPatchesFor } from "../../model/deployment/sets.ts";
import { wantedIn } from "../../model/deployment/tally.ts";
import { disruptionOf } from "../../model/machine/disruption.ts";
import { isFallback } from "../../model/machine/facts.ts";
import { isDeleting, isHeld, isPaused, isReleased, nameOf } from "../../model/objects.ts";
import { sum } from "../../primitives/lists.ts";
import { DONE, type Outcome, type Step } from "../../runtime/step.ts";
import { capacityPatchFor } from "./capacity.ts";
import { pausedStatusOf, statusOf } from "./status.ts";

export async function deploymentStep(step: Step, name: string): Promise<Outcome> {
  const read = await step.control.get(MachineDeployments, name);
  if (!read || isReleased(read) || (isDeleting(read) && !isHeld(read))) return DONE;
  if (isPaused(read)) return tellStatus(step, read);
  const deployment = await hold(step.control, MachineDeployments, read);

  // Owners are read before what they own, so whatever a status says has been done is seen.
  const labels = { [LABEL.deployment]: name };
  const sets = await adoptStrays(
    step,
    MachineDeployments,
    deployment,
    await step.control.list(MachineSets, { labels }),
  );
  if (isDeleting(deployment)) return dissolve(step, MachineDeployments, deployment, sets);
  const [machines, found] = await Promise.all([
    step.control.list(Machines, { labels }),
    readClass(step, MachineDeployments, deployment),
  ]);

  const providers = step.cluster.providers.map((provider) => provider.name);
  const seen = {
    deployment,
    sets,
    machines,
    providers,
    class: stateOf(classRefOf(deployment), found),
    now: step.now(),
  };
  const view = await withWhatItNeeds(step, seen, planDeployment(seen));
  const plan = planDeployment(view);

  // The status goes first: it records which Machines a scale-down takes and which set a rollback means.
  const { status, at } = statusOf(view, plan);
  const written = await writeStatus(step, MachineDeployments, deployment, status);
  announceChanges(step, deployment, written);
  await act(step, view, plan);

  const capacity = capacityPatchFor(view, plan);
  if (capacity) await step.control.patch(MachineDeployments, written, capacity);
  if (mayDisrupt(view, plan)) step.wake(soon(toDisruption, plan.spec.replicas));
  return { at };
}

function mayDisrupt(
  { deployment: { metadata, spec, status }, machines }: DeploymentView,
  plan: DeploymentPlan,
): boolean {
  const isEdited = status.observedGeneration !== metadata.generation;
  const hasOld = plan.isRolling && plan.tallies.some((tally) => tally !== plan.current && tally.want > 0);
  return (
    hasOld || machines.some(disruptionOf) || (isEdited && (spec.maxAge !== undefined || machines.some(isFallback)))
  );
}

async function tellStatus(step: Step, deployment: MachineDeployment): Promise<Outcome> {
  const labels = { [LABEL.deployment]: nameOf(deployment) };
  const sets = await step.control.list(MachineSets, { labels });
  const machines = await step.control.list(Machines, { labels });
  await writeStatus(step, MachineDeployments, deployment, pausedStatusOf(deployment, sets, machines, step.now()));
  return DONE;
}

/** Adds the reads that only some plans need: what the Nodes say now, the cluster's other sets, and the CRDs' age. */
async function withWhatItNeeds(step: Step, view: DeploymentView, plan: DeploymentPlan): Promise<DeploymentView> {
  const { deployment, sets } = view;
  const isSplit = plan.tallies.filter(({ own, want }) => own.members.length + want > 0).length > 1;
  const shrinks = isSplit && plan.tallies.some(({ set, want }) => set && want < set.spec.replicas);
  const grows = wantedIn(plan.tallies) > sum(sets, ({ spec }) => spec.replicas);
  const startsRollout = sets.length > 0 && (plan.creation || currentRevision(plan) !== deployment.status.revision);

  const [machines, allSets, outdatedCRDs, isOlder] = await Promise.all([
    shrinks ? recheck(step, view.machines) : view.machines,
    grows || isAutoscaled(deployment) ? step.control.list(MachineSets) : undefined,
    startsRollout ? findOutdatedCRDs(step) : undefined,
    looksReset(deployment, deployment.status.scaledTo ?? 0) && hasOlderCRD(step, MachineDeployments),
  ]);
  return { ...view, machines, allSets, outdatedCRDs, hasOlderCRD: isOlder, now: step.now() };
}

async function act(step: Step, view: DeploymentView, plan: DeploymentPlan): Promise<void> {
  for (const { set, patch } of setPatchesFor(view, plan)) {
    const patched = await step.control.patch(MachineSets, set, patch);
    step.wake(toSet(nameOf(set)), ...(patched.status.launch?.error ? [toLaunchOfSet(patched)] : []));
  }
  const manifest = newSetFor(view, plan);
  const created = manifest && (await step.control.create(MachineSets, manifest));
  if (created) step.wake(toSet(nameOf(created)));
  for (const set of plan.expired) await step.control.delete(MachineSets, set, { ifUnchanged: true });

  // Budgets, windows and the pause are the deployment's, and its sets act on them.
  if (view.deployment.status.observedGeneration !== view.deployment.metadata.generation) {
    step.wake(...view.sets.filter(({ spec }) => spec.replicas > 0).map((set) => toSet(nameOf(set))));
  }
}

function announceChanges(step: Step, before: MachineDeployment, after: MachineDeployment): void {
  const { revision } = after.status;
  const progress = conditionOf(after, "Progressing");
  if (progress?.reason === ROLLED_OUT && conditionOf(before, "Progressing")?.reason !== ROLLED_OUT) {
    announce(step, "Rollout Finished", after, { reason: progress.reason, message: progress.message, revision });
  }
  const stalled = holding(after, "Stalled");
  if (stalled && !holding(before, "Stalled")) {
    announce(step, "Rollout Stalled", after, { reason: stalled.reason, message: stalled.message, revision });
  }
}
