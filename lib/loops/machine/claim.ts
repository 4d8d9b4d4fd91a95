import { labelValue } from "../../api/common.ts";
import { Machines, providerOf } from "../../api/machine.ts";
import { instanceIdOf, LABEL } from "../../api/names.ts";
import { type Node, Nodes } from "../../kube/kinds.ts";
import { DONE, type Outcome, type Step } from "../../runtime/step.ts";
import { isFreeingVolumes } from "../cloud/volume/hold.ts";
import { cloudOf } from "../shared/driver.ts";
import { isClaimed, isNodeReady, machinesByInstance } from "../shared/nodes.ts";
import { createdAt, isPaused, labelOf, nameOf } from "../shared/objects.ts";
import { toMachine } from "../shared/targets.ts";
import { lookAt } from "./instance.ts";

/** The step of a Node that no Machine is known to have: it is labelled for its Machine to find, or cleared away. */
export async function claimNode(step: Step, name: string): Promise<Outcome> {
  const { driver } = cloudOf(step);
  const node = await step.workload.get(Nodes, name);
  const id = instanceIdOf(node?.spec.providerID ?? "");
  if (!node || !id || !labelValue.safeParse(id).success) return DONE;

  const machines = await step.control.list(Machines, { labels: { [LABEL.instanceId]: id } });
  const machine = machinesByInstance(machines)(node.spec.providerID);
  if (!machine) {
    if (labelOf(node, LABEL.provider) === driver.name) await clearIfStale(step, node);
  } else if (providerOf(machine.spec) === driver.name && !isPaused(machine)) {
    const patch = { metadata: { labels: { [LABEL.instanceId]: id } } };
    if (!isClaimed(node) && machine.status.phase !== "Failed")
      await step.workload.patch(Nodes, node, patch, { unguarded: true });
    step.wake(toMachine(machine));
  }
  return DONE;
}

/** For the Node of an instance that is about to be terminated without a Machine: the sweep clears those so labelled. */
export async function markForClearing(step: Step, node: Node | undefined): Promise<void> {
  if (!node || labelOf(node, LABEL.provider)) return;
  await step.workload.patch(Nodes, node, { metadata: { labels: { [LABEL.provider]: cloudOf(step).driver.name } } });
}

/** Deletes a Node once its instance is known to be gone for good. */
export async function clearIfStale(step: Step, node: Node): Promise<void> {
  const { providerID } = node.spec;
  if (!providerID) return;
  const { driver } = cloudOf(step);
  const sighting = await lookAt(step, { providerID });
  const isTerminated = sighting.is === "Seen" && sighting.instance.state === "Terminated";
  // Not found is believed only of a Node that was ours, has outlasted the read lag, and has gone silent.
  const isLongGone =
    sighting.is === "NotFound" &&
    labelOf(node, LABEL.provider) === driver.name &&
    step.now() > createdAt(node) + driver.readLagSeconds * 1000 &&
    !isNodeReady(node);
  if ((!isTerminated && !isLongGone) || isFreeingVolumes(step.cluster, node, step.now())) return;
  await step.workload.delete(Nodes, node);
  step.log.info("deleted the Node of an instance that is gone", { node: nameOf(node), providerID });
}
