import pMap from "p-map";
import { hasMarks, unmarking } from "../disruption/node-marks.ts";
import { DRAIN_RENEWED, isSurged, putBackPatch, renewedAt } from "../disruption/surged-pods.ts";
import { type Kube, PARALLEL } from "../kube/client.ts";
import { type Node, Nodes, Pods } from "../kube/kinds.ts";
import { isDeleting, nameOf } from "../model/objects.ts";
import { despiteConflicts } from "./polling.ts";

/** It has the taint or the cordon of a planned disruption, or a drain that may have surged pods. */
export const isBeingDisrupted = (node: Node): boolean => hasMarks(node) || renewedAt(node) > 0;

/** Undoes those on the Nodes that `list` gives. */
export function cancelDisruptions(kube: Kube, list: () => Promise<Node[]>): Promise<unknown> {
  async function cancel(node: Node): Promise<void> {
    const fields = { "spec.nodeName": nameOf(node) };
    const pods = renewedAt(node) > 0 ? await kube.in(undefined).list(Pods, { fields }) : [];
    for (const pod of pods.filter((each) => isSurged(each) && !isDeleting(each)))
      await kube.patch(Pods, pod, putBackPatch(pod));
    await kube.patch(Nodes, node, unmarking(node, { [DRAIN_RENEWED]: null }));
  }
  return despiteConflicts(async () => pMap((await list()).filter(isBeingDisrupted), cancel, PARALLEL));
}
