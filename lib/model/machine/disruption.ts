import type { Taint } from "../../api/common.ts";
import type { Disruption } from "../../api/disruption.ts";
import { disruption } from "../../api/disruption.ts";
import type { Machine } from "../../api/machine.ts";
import { ANNOTATION } from "../../api/names.ts";
import { jsonAnnotation } from "../../kube/annotations.ts";
import type { Node } from "../../kube/kinds.ts";
import { annotationOf } from "../objects.ts";
import { taintId } from "../usable.ts";
import { hasJoined, isOriginal } from "./facts.ts";
/** The planned disruption that is on record for it. */
export const disruptionOf = (machine: Machine): Disruption | undefined =>
  annotationOf(machine, ANNOTATION.disruption) === undefined
    ? undefined
    : jsonAnnotation(machine, ANNOTATION.disruption, disruption);

/** Its disruption, once that has a place in the budget. */
export function grantOf(machine: Machine): Disruption | undefined {
  const recorded = disruptionOf(machine);
  return recorded?.stage === "Draining" ? recorded : undefined;
}

/** The Machine whose place this one was made to take. */
export const predecessorOf = (machine: Machine): string | undefined =>
  annotationOf(machine, ANNOTATION.succeeds) ?? annotationOf(machine, ANNOTATION.replaces);

/** The taints of its template that its Node lacks, and that would evict pods past every budget. They wait for a grant. */
export function evictingTaintsOf(machine: Machine, node: Node): Taint[] {
  if (!hasJoined(machine) && isOriginal(machine)) return [];
  const { taints = [], startupTaints = [] } = machine.spec.nodeTemplate ?? {};
  const isOnNode = (taint: Taint): boolean =>
    node.spec.taints?.some((each) => taintId(each) === taintId(taint) && (each.value ?? "") === (taint.value ?? "")) ??
    false;
  const isStartup = (taint: Taint): boolean => startupTaints.some((each) => taintId(each) === taintId(taint));
  return taints.filter((taint) => taint.effect === "NoExecute" && !isStartup(taint) && !isOnNode(taint));
}
