import type { Machine } from "../../api/machine.ts";
import type { Node } from "../../kube/kinds.ts";
import { nodesByInstance } from "../nodes.ts";
import { isDeleting } from "../objects.ts";
import { assess } from "./assess.ts";
import { isBound } from "./facts.ts";
import type { Moment } from "./health.ts";
/** The Machines with their status derived afresh from these Nodes. */
export function reassess(machines: Machine[], nodes: Node[], moment: Moment): Machine[] {
  const nodeOf = nodesByInstance(nodes);
  return machines.map((machine) => {
    if (!isBound(machine) || isDeleting(machine)) return machine;
    const { status } = assess({ ...moment, machine, node: nodeOf(machine.spec.providerID) });
    // A Node that has not been given its labels and taints yet is spared, but it does not count as available.
    const isNew = status.joinedAt && !machine.status.joinedAt;
    return {
      ...machine,
      status: isNew ? { ...status, phase: "Provisioning", conditions: machine.status.conditions } : status,
    };
  });
}
