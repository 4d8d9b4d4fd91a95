import { offeringReader } from "../../actions/bought-offerings.ts";
import { hasTurned } from "../../actions/heartbeat.ts";
import { soon, toPool } from "../../actions/wakes.ts";
import { type Machine, Machines } from "../../api/machine.ts";
import { capacityType } from "../../api/machine-class.ts";
import { ANNOTATION, LABEL, TAINT } from "../../api/names.ts";
import type { Node } from "../../kube/kinds.ts";
import { isBound, isDoomed, launchedAt } from "../../model/machine/facts.ts";
import { createdAt, isDeleting, labelOf, nameOf } from "../../model/objects.ts";
import { offeringOf, purchaseOf } from "../../model/pool/purchases.ts";
import { describe } from "../../primitives/log.ts";
import type { Step } from "../../runtime/step.ts";
import type { Wait } from "./wait.ts";

/** After this long a Node is opened without its type's labels, since the pods of a warned machine may be waiting for it. */
const CLOSED_MS = 20_000;
const RETRY_MS = 600_000;

/** A pool bought it, and its launch could not say what it turned out to be. */
const lacksOffering = (machine: Machine): boolean =>
  isBound(machine) && !isDeleting(machine) && !isDoomed(machine) && !!purchaseOf(machine) && !offeringOf(machine);

/** Each sweep tries again at first, and later only one in each period, since the type may never be back. */
export const isDueForOffering = (machine: Machine, previousSweep: number, now: number): boolean =>
  lacksOffering(machine) &&
  (now < launchedAt(machine) + RETRY_MS || hasTurned(machine.metadata.uid, RETRY_MS, previousSweep, now));

/** Gives such a Machine its annotation, if its class's offerings now have its type. No failed read holds up its step. */
export async function withOffering(step: Step, machine: Machine): Promise<Machine> {
  const { providerID, classRef } = machine.spec;
  if (!providerID || !classRef || !lacksOffering(machine)) return machine;
  const offering = await offeringReader(step)(machine, {
    machine: { name: nameOf(machine), uid: machine.metadata.uid },
    providerID,
    zone: labelOf(machine, LABEL.zone),
    instanceType: labelOf(machine, LABEL.instanceType),
    capacityType: capacityType.safeParse(labelOf(machine, LABEL.capacityType)).data,
  }).catch((error: unknown) => step.log.warn("cannot read the class's offerings", { error: describe(error) }));
  if (!offering) return machine;
  const annotations = { [ANNOTATION.offering]: JSON.stringify(offering) };
  const pool = labelOf(machine, LABEL.pool);
  if (pool) step.wake(soon(toPool(pool)));
  return step.control.patch(Machines, machine, { metadata: { annotations } });
}

/** Why a new Node must keep the taint `drover.io/unlabeled` for now, if so. */
export function awaitLabels(machine: Machine, node: Node, now: number): Wait | undefined {
  const isClosed = node.spec.taints?.some(({ key }) => key === TAINT.unlabeled);
  if (!isClosed || !lacksOffering(machine) || now >= createdAt(node) + CLOSED_MS) return undefined;
  const message = `waiting up to ${CLOSED_MS / 1000}s for its class's offerings, which have the labels of its instance type`;
  return { reason: "WaitingForLabels", message, every: 2000 };
}
