import { instanceIdOf, LABEL } from "../../../../lib/api/names.ts";
import type { Node, NodeTaint, Pod } from "../../../../lib/kube/kinds.ts";
import { isUp, type Observer, onWrite } from "../../invariants/observer.ts";
import { tolerationOf } from "../../scheduler.ts";

const JOINING_MS = 12_000;

/** No drain moves it. */
export const staysPut = ({ metadata }: Pod): boolean =>
  metadata.labels?.[LABEL.drain] === "skip" ||
  (metadata.ownerReferences ?? []).some(({ kind }) => kind === "DaemonSet" || kind === "Node");

export const hasTaint = (node: Node | undefined, { key, value = "", effect }: NodeTaint): boolean =>
  node?.spec.taints?.some((each) => each.key === key && each.effect === effect && (each.value ?? "") === value) ??
  false;

/** Kubernetes evicts for a NoExecute taint past every budget, so Drover puts none under a pod that it would evict. */
export function checkTaints({ aws, cluster, now, staleMs, violate }: Observer): void {
  onWrite(cluster, "nodes", ({ object: node, before, byDrover }) => {
    const added =
      (byDrover && node.spec.taints?.filter((each) => each.effect === "NoExecute" && !hasTaint(before, each))) || [];
    if (added.length === 0 || !isUp(aws.ec2.instance(instanceIdOf(node.spec.providerID ?? "")))) return;
    // A Node gets its taints as it joins, and by then a pod may have just started.
    if (now() < Date.parse(node.metadata.creationTimestamp) + JOINING_MS) return;
    for (const pod of cluster.pods.list()) {
      const { name, creationTimestamp, deletionTimestamp } = pod.metadata;
      const runsThere =
        pod.spec.nodeName === node.metadata.name && pod.status.phase === "Running" && !deletionTimestamp;
      if (!runsThere || staysPut(pod) || Date.parse(creationTimestamp) > now() - staleMs) continue;
      const taint = added.find((each) => !tolerationOf(pod.spec, each));
      if (taint) violate("disruption", `${node.metadata.name} got ${taint.key}:NoExecute under the pod ${name}`);
    }
  });
}
