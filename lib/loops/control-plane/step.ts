import { findOutdatedCRDs } from "../../actions/crds.ts";
import { hold, release } from "../../actions/ownership.ts";
import { recheck } from "../../actions/recheck.ts";
import { announce, writeStatus } from "../../actions/status.ts";
import { actOnRollout } from "../../actions/upgrade-rollout.ts";
import { soon, toControlPlane, toDisruption, toEtcd, toLaunchOf, toMachine } from "../../actions/wakes.ts";
import {
  CONTROL_PLANE_NAME,
  type ControlPlaneMachineSet,
  ControlPlaneMachineSets,
} from "../../api/control-plane-machine-set.ts";
import { type Machine, Machines } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import { hasStatus } from "../../kube/errors.ts";
import { Nodes } from "../../kube/kinds.ts";
import { holding } from "../../model/conditions.ts";
import { fellWith } from "../../model/control-plane/facts.ts";
import { type Plan, planControlPlane } from "../../model/control-plane/plan.ts";
import { isUpdated, machineFor } from "../../model/control-plane/template.ts";
import { classRefOf, isActive, type Reading, type View, viewOf } from "../../model/control-plane/view.ts";
import { isAdvised } from "../../model/machine/facts.ts";
import { isDeleting, isHeld, isOwnedBy, isPaused, nameOf } from "../../model/objects.ts";
import { randomHex } from "../../runtime/effects.ts";
import { DONE, type Outcome, type Step } from "../../runtime/step.ts";
import { statusOf } from "./status.ts";

export async function controlPlaneStep(step: Step): Promise<Outcome> {
  const { control } = step;
  const read = await control.get(ControlPlaneMachineSets, CONTROL_PLANE_NAME);
  if (!read || isPaused(read)) return DONE;
  if (isDeleting(read)) return isHeld(read) ? dissolve(step, read) : DONE;
  const set = isActive(read) ? await hold(control, ControlPlaneMachineSets, read) : read;

  // The set is read before its Machines, and they before the Nodes: a Node goes before its Machine does.
  const [machines, machineClass] = await Promise.all([
    control.list(Machines, { labels: set.spec.selector.matchLabels }),
    control.get(MachineClasses, classRefOf(set).name),
  ]);
  const [nodes] = await Promise.allSettled([step.workload.list(Nodes)]);
  const reading: Reading = {
    set,
    machines,
    machineClass,
    nodes: nodes.status === "fulfilled" ? nodes.value : undefined,
    providers: step.cluster.providers.map(({ name }) => name),
    now: step.now(),
  };

  if (set.status.creating || set.status.deleting) await carryOut(step, viewOf(reading), set);
  else await decide(step, await withWhatItNeeds(step, reading));
  if (nodes.status === "rejected") throw nodes.reason;
  return DONE;
}

/** Stored statuses are good enough to wait by, and not to make or delete a machine by. */
async function withWhatItNeeds(step: Step, reading: Reading): Promise<View> {
  const view = viewOf(reading);
  const { acts, move } = planControlPlane(view);
  if (!acts || (move?.create === undefined && !move?.delete)) return view;
  const outdated = move.create === undefined ? [] : await findOutdatedCRDs(step);
  const message = `no roll starts under older CRDs (${outdated.join(", ")}); apply the output of \`drover manifests\``;
  const freeze = outdated.length > 0 ? { reason: "OutdatedCRDs", message } : undefined;
  return viewOf({ ...reading, freeze, machines: await recheck(step, view.machines) });
}

/** No resourceVersion guards a create, nor two deletes of different Machines, so the status records the move first. */
async function decide(step: Step, view: View): Promise<void> {
  const { set } = view;
  const plan = planControlPlane(view);
  const written = await writeStatus(step, ControlPlaneMachineSets, set, {
    ...statusOf(view, plan),
    ...recordOf(step, plan),
  });
  if (plan.degraded && !holding(set, "Degraded") && isActive(set)) {
    announce(step, "Rollout Stalled", set, { ...plan.degraded });
  }
  for (const { machine, patch } of plan.patches) {
    await step.control.patch(Machines, machine, patch);
    step.wake(toMachine(machine), toControlPlane);
  }
  const isUpdating = view.seats.some(
    (seat) => seat.live.length > 1 || !seat.live.every((each) => isUpdated(view, seat, each)),
  );
  if (isActive(set) && (isUpdating || view.machines.some(isAdvised))) step.wake(soon(toDisruption));
  const isUnblocked = !plan.degraded && holding(set, "Degraded");
  if (plan.patches.length > 0 || isUnblocked) step.wake(toEtcd(classRefOf(set).provider));
  if (written.status.creating || written.status.deleting) await carryOut(step, view, written);
  else if (plan.patches.length === 0) await actOnRollout(step, ControlPlaneMachineSets, written, plan.upgrade);
}

function recordOf(step: Step, { acts, move }: Plan): Pick<ControlPlaneMachineSet["status"], "creating" | "deleting"> {
  if (!acts || !move) return {};
  if (move.create === undefined) return { deleting: move.delete?.uid };
  return { creating: { name: `control-plane-${randomHex(step.host, 3)}-${move.create}`, index: move.create } };
}

async function carryOut(step: Step, view: View, set: ControlPlaneMachineSet): Promise<void> {
  const { creating, deleting } = isActive(set) ? set.status : { creating: undefined, deleting: undefined };
  const seat = view.seats.find(({ index }) => index === creating?.index);
  const manifest = creating && seat && machineFor(view, creating.name, seat);
  const created = manifest && (await step.control.create(Machines, manifest));
  if (created) step.wake(toLaunchOf(created));

  const doomed = view.machines.find(({ metadata }) => metadata.uid === deleting);
  if (doomed && !isDeleting(doomed)) {
    // Without its finalizer it would vanish, past its hooks.
    await step.control.delete(Machines, await hold(step.control, Machines, doomed));
    step.wake(toMachine(doomed), toEtcd(classRefOf(set).provider));
    announceReplacement(step, view, doomed);
  }
  step.wake(toControlPlane);
  // On a conflict the record stays, and the next step finds it done.
  await step.control.patchStatus(ControlPlaneMachineSets, set, { creating: null, deleting: null }).catch((error) => {
    if (!hasStatus(error, 409)) throw error;
  });
}

function announceReplacement(step: Step, { seats }: View, old: Machine): void {
  const successor = seats.find(({ live }) => live.includes(old))?.live.at(-1);
  if (!successor || successor === old) return;
  const replacedBy = nameOf(successor);
  const message = `${replacedBy} replaces ${nameOf(old)}`;
  announce(step, "Machine Replaced", old, {
    reason: "ControlPlane",
    message,
    providerID: old.spec.providerID,
    replacedBy,
  });
}

/** A deleted set detaches its Machines. One that its deletion has already reached needs it until it is let go. */
async function dissolve(step: Step, set: ControlPlaneMachineSet): Promise<Outcome> {
  const owned = (await step.control.list(Machines)).filter((machine) => isOwnedBy(machine, set));
  const fallen = owned.filter((machine) => fellWith(set, machine));
  for (const machine of owned.filter((each) => !fallen.includes(each))) {
    const ownerReferences = machine.metadata.ownerReferences?.filter(({ uid }) => uid !== set.metadata.uid);
    await step.control.patch(Machines, machine, { metadata: { ownerReferences } });
  }
  if (fallen.length > 0) return { every: 5000 };
  await release(step.control, ControlPlaneMachineSets, set);
  return DONE;
}
