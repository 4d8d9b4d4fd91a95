import type { SchedulingPod } from "../kube/scheduling.ts";
import type { PodTerm } from "./constraints.ts";
import { schedulerVerdict } from "./pending.ts";
import { HOSTNAME, selectorText } from "./selectors.ts";
import type { PodShape } from "./shape.ts";

export interface BoundPodsNeeded {
  /** Lists of pods to read, which may overlap. One without a namespace is of the whole cluster. */
  lists: { namespace?: string; labelSelector: string }[];
  /** Whether the plan needs every Node's labels and taints. */
  nodes: boolean;
  /** Whether it needs the labels of namespaces. */
  namespaces: boolean;
}

/** Past this many lists, one list of the namespace or of the cluster is cheaper. */
const MAX_LISTS = 8;

function termsOf(shape: PodShape): PodTerm[] {
  // No pod on another Node can keep a pod off a new one by hostname.
  const reachesOut = ({ topologyKey }: PodTerm): boolean => topologyKey !== HOSTNAME;
  return [shape, ...shape.preferences].flatMap(({ affinity = [], antiAffinity = [], spread = [] }) => [
    ...affinity,
    ...[...antiAffinity, ...spread].filter(reachesOut),
  ]);
}

/** What a plan for these pods must know, beside all the pods of the Nodes that it may use. */
export function boundPodsNeeded(pending: { shape: PodShape; pods?: SchedulingPod[] }[]): BoundPodsNeeded {
  const everything = [{ labelSelector: "" }];
  // No selector finds the pods whose anti-affinity selects this one, but the scheduler says when there are some.
  const isRepelled = pending.some(({ pods = [] }) =>
    pods.some((pod) => schedulerVerdict(pod)?.includes("existing pods anti-affinity")),
  );
  if (isRepelled) return { lists: everything, nodes: true, namespaces: true };

  const terms = pending.flatMap(({ shape }) => termsOf(shape));
  const selectors = new Map<string | undefined, Set<string>>();
  for (const { selector, namespaces, namespaceSelector } of terms) {
    if (!selector) continue;
    for (const namespace of namespaceSelector ? [undefined] : namespaces) {
      selectors.set(namespace, (selectors.get(namespace) ?? new Set<string>()).add(selectorText(selector)));
    }
  }
  const lists = [...selectors].flatMap(([namespace, texts]) =>
    (texts.size > MAX_LISTS || texts.has("") ? [""] : [...texts]).map((labelSelector) => ({
      namespace,
      labelSelector,
    })),
  );
  return {
    lists: lists.length > 4 * MAX_LISTS ? everything : lists,
    nodes: terms.length > 0,
    namespaces: pending.some(({ shape }) =>
      [shape, ...shape.preferences].some(({ affinity = [], antiAffinity = [] }) =>
        [...affinity, ...antiAffinity].some(({ namespaceSelector }) => namespaceSelector?.length),
      ),
    ),
  };
}
