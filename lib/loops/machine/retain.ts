import { cloudOf } from "../../actions/driver.ts";
import { millisOf } from "../../api/duration.ts";
import type { Machine } from "../../api/machine.ts";
import { ANNOTATION, instanceIdOf } from "../../api/names.ts";
import { unmarking } from "../../disruption/node-marks.ts";
import { NotOwnedError } from "../../drivers/contract.ts";
import { asDriverError, REACTIONS } from "../../drivers/reactions.ts";
import { type Node, Nodes } from "../../kube/kinds.ts";
import { hasJoined, launchedAt } from "../../model/machine/facts.ts";
import { annotationOf } from "../../model/objects.ts";
import type { Step } from "../../runtime/step.ts";
import type { Wait } from "./wait.ts";

export const RETENTION_FAILED = "RetentionFailed";

/**
 * Records that an instance is to outlive its Machine, or it would be collected as an orphan. The Node may be deleted at
 * any time, so the Machine stays until the instance itself has the record. Resolves to why it has not, if it has not.
 */
export async function retain(step: Step, machine: Machine, node: Node | undefined): Promise<Wait | undefined> {
  const { driver, context } = cloudOf(step);
  const { providerID = "" } = machine.spec;
  if (node && !annotationOf(node, ANNOTATION.retained))
    await step.workload.patch(Nodes, node, unmarking(node, { [ANNOTATION.retained]: "true" }));
  if (!node && !driver.retainMachine && machine.status.interruption?.kind !== "Terminated") {
    const isBooting = !hasJoined(machine) && step.now() < launchedAt(machine) + millisOf(machine.spec.creationTimeout);
    const message = `only its Node can record that ${instanceIdOf(providerID)} is retained, and it has none; to let the instance go unrecorded, remove this Machine's finalizer`;
    return { reason: RETENTION_FAILED, message, needsAPerson: !isBooting, every: isBooting ? 10_000 : undefined };
  }
  try {
    await driver.retainMachine?.({ providerID, lastKnownState: machine.status.lastKnownState }, context);
    return undefined;
  } catch (thrown) {
    const error = asDriverError(thrown);
    const isGone = error.code === "NotFound" && step.now() > launchedAt(machine) + driver.readLagSeconds * 1000;
    if (isGone || error instanceof NotOwnedError) return undefined;
    const needsAPerson = error.code !== "NotFound" && REACTIONS[error.code] === "Refused";
    const message = `cannot record on ${instanceIdOf(providerID)} that it is retained: ${error.message}`;
    return { reason: RETENTION_FAILED, message, needsAPerson, every: needsAPerson ? undefined : 5000 };
  }
}
