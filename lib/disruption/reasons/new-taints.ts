import { evictingTaintsOf } from "../../model/machine/disruption.ts";
import { hasJoined } from "../../model/machine/facts.ts";
import { nodesByInstance } from "../../model/nodes.ts";
import { isOwnedBy, isPaused } from "../../model/objects.ts";
import { PAUSED } from "../owners.ts";
import type { Proposal, Reason } from "../proposal.ts";
/** The machines whose template has gained a taint that would evict pods. */
export const newTaints: Reason = (owner, { nodes }) => {
  const tainted = owner.staying.filter(
    (machine) => hasJoined(machine) && machine.spec.nodeTemplate?.taints?.some(({ effect }) => effect === "NoExecute"),
  );
  if (tainted.length === 0) return [];
  const nodeOf = nodesByInstance(nodes);
  return tainted.flatMap((machine): Proposal[] => {
    const node = nodeOf(machine.spec.providerID);
    if (!node || evictingTaintsOf(machine, node).length === 0) return [];
    const isSetPaused = owner.sets.some(({ set }) => isOwnedBy(machine, set) && isPaused(set));
    const blocker = isSetPaused ? PAUSED : owner.closed;
    return [{ reason: "Rollout", owner, machine, action: { is: "Taint" }, blocker }];
  });
};
