import type { Node, NodeTaint, Pod } from "../../lib/kube/kinds.ts";
import { isReady } from "./nodes.ts";

type Tolerant = Pick<Pod["spec"], "tolerations">;

const CORDON = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };

export const tolerationOf = ({ tolerations }: Tolerant, taint: NodeTaint) =>
  tolerations?.find(
    ({ key, operator, value = "", effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );

/**
 * Returns a function that names the Node for one more pod of a kind: of those that take it, one without a
 * PreferNoSchedule taint if there is one, and of those the one with the fewest of its kind.
 */
export function scheduler(nodes: Node[], spec: Tolerant, placed: Pod[], onePerNode = false): () => string | undefined {
  const objectionsOf = ({ spec: { taints = [], unschedulable } }: Node): NodeTaint[] =>
    [...taints, ...(unschedulable ? [CORDON] : [])].filter((taint) => !tolerationOf(spec, taint));
  const candidates = new Map(
    nodes
      .filter((node) => isReady(node) && objectionsOf(node).every(({ effect }) => effect === "PreferNoSchedule"))
      .map((node) => [node.metadata.name, { name: node.metadata.name, avoided: objectionsOf(node).length, load: 0 }]),
  );
  function place(nodeName = ""): void {
    const candidate = candidates.get(nodeName);
    if (candidate) candidate.load++;
    if (onePerNode) candidates.delete(nodeName);
  }
  for (const pod of placed) place(pod.spec.nodeName);

  return () => {
    if (candidates.size === 0) return undefined;
    const { name } = [...candidates.values()].reduce((best, each) =>
      (each.avoided - best.avoided || each.load - best.load) < 0 ? each : best,
    );
    place(name);
    return name;
  };
}
