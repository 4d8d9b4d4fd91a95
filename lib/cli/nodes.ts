import pMap from "p-map";
import { ANNOTATION, TAINT } from "../api/names.ts";
import { DRAIN_RENEWED, isSurged, putBackPatch, renewedAt } from "../disruption/surged-pods.ts";
import { type Kube, PARALLEL } from "../kube/client.ts";
import { type Node, Nodes, Pods } from "../kube/kinds.ts";
import { annotationOf, isDeleting, nameOf } from "../model/objects.ts";
import { despiteConflicts } from "./polling.ts";

const isCordonedByDrover = (node: Node): boolean => annotationOf(node, ANNOTATION.disruptionCordon) !== undefined;

/** It has the taint or the cordon of a planned disruption, or a drain that may have surged pods. */
export const isBeingDisrupted = (node: Node): boolean =>
  isCordonedByDrover(node) ||
  renewedAt(node) > 0 ||
  (node.spec.taints?.some(({ key }) => key === TAINT.outdated) ?? false);

/** Undoes those on the Nodes that `list` gives. A cordon that is someone else's has no annotation, and stays. */
export function cancelDisruptions(kube: Kube, list: () => Promise<Node[]>): Promise<unknown> {
  async function cancel(node: Node): Promise<void> {
    const fields = { "spec.nodeName": nameOf(node) };
    const pods = renewedAt(node) > 0 ? await kube.in(undefined).list(Pods, { fields }) : [];
    for (const pod of pods.filter((each) => isSurged(each) && !isDeleting(each)))
      await kube.patch(Pods, pod, putBackPatch(pod));
    await kube.patch(Nodes, node, {
      metadata: { annotations: { [ANNOTATION.disruptionCordon]: null, [DRAIN_RENEWED]: null } },
      spec: {
        taints: node.spec.taints?.filter(({ key }) => key !== TAINT.outdated),
        ...(isCordonedByDrover(node) && { unschedulable: null }),
      },
    });
  }
  return despiteConflicts(async () => pMap((await list()).filter(isBeingDisrupted), cancel, PARALLEL));
}
