import { draining } from "../../actions/drain.ts";
import { mirrorPatchFor } from "../../actions/upgrade-status.ts";
import { toUpgrade } from "../../actions/wakes.ts";
import { type Machine, Machines } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import { Nodes, Pods } from "../../kube/kinds.ts";
import { hasJoined, isDoomed } from "../../model/machine/facts.ts";
import { nodesByInstance } from "../../model/nodes.ts";
import { isPaused, nameOf } from "../../model/objects.ts";
import { isBusy, requestOf } from "../../model/upgrade/facts.ts";
import type { Wake } from "../../runtime/keys.ts";
import { interest } from "../../runtime/loop.ts";
import type { Loop, Snapshot } from "../loop.ts";
import { reopeningOf } from "./node.ts";
import { planUpgrade } from "./plan.ts";
import { isLeftAlone, upgradeStep } from "./step.ts";

/** A new machine whose request was taken back before it joined has only its taint to show, and so its phase. */
const isInvolved = (machine: Machine): boolean =>
  requestOf(machine) !== undefined || machine.status.upgrade !== undefined || machine.status.phase === "Upgrading";

export const upgradeLoop: Loop = {
  name: "upgrade",
  side: "provider",
  step: upgradeStep,
  due,
  onCommandEnded: (machine) => (machine.status.upgrade?.state === "Running" ? [toUpgrade(machine)] : []),
  permissions: [
    { scope: "namespace", kind: Machines, verbs: ["get", "list", "watch", "patch"] },
    { scope: "namespace", kind: Machines, subresource: "status", verbs: ["patch"] },
    { scope: "namespace", kind: MachineClasses, verbs: ["get"] },
    { scope: "workload", kind: Nodes, verbs: ["get", "list", "patch"] },
    { scope: "workload", kind: Pods, verbs: ["list"] },
    { scope: "workload", kind: Pods, subresource: "eviction", verbs: ["create"] },
    ...draining,
  ],
  interests: [
    interest({
      kind: Machines,
      side: "control",
      fingerprint: (machine) =>
        isInvolved(machine) && [
          requestOf(machine),
          isPaused(machine),
          hasJoined(machine),
          machine.status.kubeletVersion,
        ],
      wakes: (machine, change) => (change !== "Deleted" && isInvolved(machine) ? [toUpgrade(machine)] : []),
    }),
  ],
};

function due({ machines, classes, nodes, now }: Snapshot): Wake[] {
  const involved = machines.filter((machine) => isInvolved(machine) && !isLeftAlone(machine));
  if (involved.length === 0 || !nodes) return [];
  const nodeOf = nodesByInstance(nodes);

  function hasWork(machine: Machine): boolean {
    const { classRef, class: inline, providerID } = machine.spec;
    const { upgrade } = machine.status;
    if (isBusy(upgrade) || mirrorPatchFor(machine)) return true;
    const node = hasJoined(machine) ? nodeOf(providerID) : undefined;
    const settings = (inline ?? classes.find((each) => nameOf(each) === classRef?.name)?.spec)?.upgrade;
    const move = planUpgrade({ machine, node, settings, now });
    if (move.to !== "Rest") return move.upgrade !== undefined;
    return node !== undefined && !isDoomed(machine) && reopeningOf(node, upgrade) !== undefined;
  }
  return involved.filter(hasWork).map(toUpgrade);
}
