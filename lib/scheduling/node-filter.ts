import type { NodeTaint } from "../kube/kinds.ts";
import type { Toleration } from "../kube/scheduling.ts";
import { type Labels, meetsAny, type NodeTerms, tolerates } from "./selectors.ts";

/** What decides whether a Node may take a pod at all, whatever runs on it. */
export interface NodeTraits {
  labels: Labels;
  possibleLabels?: Labels[];
  taints: NodeTaint[];
  pool?: string;
  /** The answers so far, by the filter's id. */
  passes: (boolean | undefined)[];
}

export interface NodeTest {
  /** Each of these must be met. */
  terms?: NodeTerms[];
  /** If set, these must cover the taints that keep pods off. */
  tolerations?: Toleration[];
  /** Whether PreferNoSchedule counts as such a taint. */
  isChoosy?: boolean;
  pool?: string;
}

export interface NodeFilter extends NodeTest {
  id: number;
}

export function untolerated(taints: NodeTaint[], { tolerations, isChoosy }: NodeTest): NodeTaint | undefined {
  return (
    tolerations &&
    taints.find((taint) => (isChoosy || taint.effect !== "PreferNoSchedule") && !tolerates(tolerations, taint))
  );
}

export function passes(node: NodeTraits, filter: NodeFilter): boolean {
  let answer = node.passes[filter.id];
  if (answer === undefined) {
    const { terms = [], pool = node.pool } = filter;
    answer =
      pool === node.pool &&
      !untolerated(node.taints, filter) &&
      (node.possibleLabels ?? [node.labels]).every((labels) => terms.every((any) => meetsAny(labels, any)));
    node.passes[filter.id] = answer;
  }
  return answer;
}
