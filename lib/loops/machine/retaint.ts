import { drainOnce } from "../../actions/drain.ts";
import { renewDrain } from "../../actions/pod-surge.ts";
import type { Taint } from "../../api/common.ts";
import type { Machine } from "../../api/machine.ts";
import { renewedAt } from "../../disruption/surged-pods.ts";
import type { Node, Pod } from "../../kube/kinds.ts";
import { evictingTaintsOf, grantOf } from "../../model/machine/disruption.ts";
import { timeOf } from "../../model/objects.ts";
import { iso } from "../../primitives/clock.ts";
import type { Step } from "../../runtime/step.ts";
import type { Wait } from "./wait.ts";

/** How long the scheduler may go on using a Node after its cordon. */
const SCHEDULER_LAG_MS = 1000;

/** Evicts the pods that the template's new NoExecute taints would delete. Resolves to nothing once none is left. */
export async function drainForTaints(step: Step, machine: Machine, node: Node): Promise<Wait | undefined> {
  if (!node.spec.unschedulable) return { reason: "Draining", message: "the Node is about to be cordoned", every: 2000 };
  const grant = grantOf(machine);
  const startedAt = timeOf(grant?.grantedAt ?? grant?.since);
  // A renewal since the grant shows that an earlier look saw the cordon.
  const isCordonKnown = renewedAt(node) > startedAt && step.now() - renewedAt(node) >= SCHEDULER_LAG_MS;
  await renewDrain(step, node, startedAt);

  const taints = evictingTaintsOf(machine, node);
  const only = (pod: Pod): boolean => !taints.every((taint) => tolerates(pod, taint));
  const departure = { reason: "Rollout", since: iso(startedAt) };
  const pods = await drainOnce(step, { machine, node, departure, startedAt, mayEvict: true, only });
  if (pods) return { ...pods, every: step.now() - startedAt < 60_000 ? 2000 : 10_000 };
  return isCordonKnown ? undefined : { reason: "Draining", message: "the Node was just cordoned", every: 1000 };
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
