import type { DisruptionStatus } from "../../api/disruption.ts";
import { type Machine, Machines } from "../../api/machine.ts";
import { ANNOTATION } from "../../api/names.ts";
import { type Node, Nodes } from "../../kube/kinds.ts";
import { conditionOf } from "../../model/conditions.ts";
import { activeDisruptionOf, DISRUPTION_TARGET, describeDeparture } from "../../model/machine/departure.ts";
import { isWarned, setNameOf } from "../../model/machine/facts.ts";
import { annotationOf, nameOf } from "../../model/objects.ts";
import type { Step } from "../../runtime/step.ts";

/** The Event for a status write that has moved a disruption on. Only one of two twins can make that write. */
export function reportDisruption(step: Step, before: Machine, after: Machine, node: Node | undefined): void {
  const [was, is] = [conditionOf(before, DISRUPTION_TARGET), conditionOf(after, DISRUPTION_TARGET)];
  const tell = (reason: string, message: string): void => report(step, after, node, reason, message);
  if (!is) {
    if (was?.reason === "Draining") tell("DisruptionEnded", `${was.message} stays: its disruption has ended`);
    else if (was) tell("DisruptionCancelled", `${was.message} stays: its disruption is cancelled`);
    return;
  }

  const known = before.status.disruption;
  const begins = !was || (known !== undefined && known.reason !== after.status.disruption?.reason);
  if (!begins && was.reason === is.reason) return;
  const blocker = activeDisruptionOf(after)?.blocker?.message;
  // No request is to delay a warned machine's replacement. The drain's Event follows within seconds, and names it.
  const isUrgent = isWarned(after) && setNameOf(after) !== undefined;
  if (is.reason === "Draining") tell("DrainStarted", `${is.message} is being drained`);
  else if (is.reason === "Held") tell("DisruptionHeld", `${is.message} is held${blocker ? `: ${blocker}` : ""}`);
  else if (begins && !isUrgent) tell("DisruptionStarted", `${is.message} is to leave service`);
}

export function reportRemoval(step: Step, machine: Machine, node: Node | undefined, why: DisruptionStatus): void {
  report(step, machine, node, "MachineRemoved", `${describeDeparture(machine, why)} is removed`);
}

function report(step: Step, machine: Machine, node: Node | undefined, reason: string, message: string): void {
  step.report({ kind: Machines, object: machine, type: "Normal", reason, message });
  if (node && annotationOf(node, ANNOTATION.machine) === nameOf(machine))
    step.report({ kind: Nodes, object: node, type: "Normal", reason, message });
}
