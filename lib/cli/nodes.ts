import pMap from "p-map";
import { ANNOTATION, TAINT } from "../api/names.ts";
import { type Kube, PARALLEL } from "../kube/client.ts";
import { type Node, Nodes } from "../kube/kinds.ts";
import { annotationOf } from "../model/objects.ts";
import { despiteConflicts } from "./polling.ts";

const isCordonedByDrover = (node: Node): boolean => annotationOf(node, ANNOTATION.disruptionCordon) !== undefined;

/** It has the taint or the cordon of a planned disruption. */
export const awaitsDisruption = (node: Node): boolean =>
  isCordonedByDrover(node) || (node.spec.taints?.some(({ key }) => key === TAINT.outdated) ?? false);

/** Takes those off the Nodes that `list` gives. A cordon that is someone else's has no annotation, and stays. */
export function cancelDisruptions(kube: Kube, list: () => Promise<Node[]>): Promise<unknown> {
  const cancel = (node: Node): Promise<Node> =>
    kube.patch(Nodes, node, {
      metadata: { annotations: { [ANNOTATION.disruptionCordon]: null } },
      spec: {
        taints: node.spec.taints?.filter(({ key }) => key !== TAINT.outdated),
        ...(isCordonedByDrover(node) && { unschedulable: null }),
      },
    });
  return despiteConflicts(async () => pMap((await list()).filter(awaitsDisruption), cancel, PARALLEL));
}
