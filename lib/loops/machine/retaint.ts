import { drainOnce } from "../../actions/drain.ts";
import type { Taint } from "../../api/common.ts";
import type { Machine } from "../../api/machine.ts";
import { type Node, Nodes, type Pod } from "../../kube/kinds.ts";
import { evictingTaintsOf, grantOf } from "../../model/machine/disruption.ts";
import { annotationOf, timeOf } from "../../model/objects.ts";
import { iso } from "../../primitives/clock.ts";
import type { Step } from "../../runtime/step.ts";
import type { Wait } from "./wait.ts";

const DRAIN_RENEWED = "drover.io/drain-renewed-at";

/** Evicts the pods that the template's new NoExecute taints would delete. Resolves to nothing once none is left. */
export async function drainForTaints(step: Step, machine: Machine, node: Node): Promise<Wait | undefined> {
  if (!node.spec.unschedulable) return { reason: "Draining", message: "the Node is about to be cordoned", every: 2000 };
  const taints = evictingTaintsOf(machine, node);
  const startedAt = timeOf(grantOf(machine)?.grantedAt);
  const isFirstLook = timeOf(annotationOf(node, DRAIN_RENEWED)) <= startedAt;
  if (isFirstLook) {
    const annotations = { [DRAIN_RENEWED]: iso(step.now()) };
    await step.workload.patch(Nodes, node, { metadata: { annotations } }, { unguarded: true });
  }
  const only = (pod: Pod): boolean => !taints.every((taint) => tolerates(pod, taint));
  const pods = await drainOnce(step, node, { startedAt, mayEvict: true, only });
  if (pods) return { ...pods, every: step.now() - startedAt < 60_000 ? 2000 : 10_000 };
  // The scheduler may not have seen the cordon yet, so one look at an empty node is not enough.
  return isFirstLook ? { reason: "Draining", message: "the Node was just cordoned", every: 1000 } : undefined;
}

/** For good: a toleration that runs out only puts the deletion off. The first that matches is the one that counts. */
function tolerates({ spec: { tolerations } }: Pod, taint: Taint): boolean {
  const match = tolerations?.find(
    ({ key, operator, value = "", effect }) =>
      (!key || key === taint.key) &&
      (!effect || effect === taint.effect) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );
  return match !== undefined && match.tolerationSeconds === undefined;
}
