import type { ControlPlaneMachineSet } from "../../api/control-plane-machine-set.ts";
import type { Explanation } from "../conditions.ts";
import { kubeletOf, minorOf, oldestFirst, VERSION_SKEW } from "../versions.ts";
import { isControlPlaneNode } from "./facts.ts";
import type { Move } from "./strategy.ts";
import { revisionOf } from "./template.ts";
import type { View } from "./view.ts";

export type Failures = ControlPlaneMachineSet["status"]["failedReplacements"];

/** What failures are recorded under. A skew also rests on the oldest kubelets, of the control plane and of all Nodes. */
function revisionsOf(view: View): { failure: string; skew: string } | undefined {
  const { set, snapshot, nodes } = view;
  if (!snapshot || !nodes) return undefined;
  const failure = `${set.metadata.generation}-${revisionOf(view, snapshot)}`;
  const oldest = [nodes.filter(isControlPlaneNode), nodes].flatMap((some) =>
    oldestFirst(some.map(kubeletOf)).slice(0, 1),
  );
  return { failure, skew: [failure, "skew", ...oldest.map((version) => minorOf(version))].join("-") };
}

/** The recorded failures, unless what they rested on is known to have changed. */
export function standingFailures(view: View): Failures {
  const recorded = view.set.status.failedReplacements;
  const revisions = revisionsOf(view);
  return !revisions || [revisions.failure, revisions.skew].includes(recorded?.revision ?? "") ? recorded : undefined;
}

/** Another machine of the same image would be refused too, so none is made. */
export const skewIn = (failures: Failures): Explanation | undefined =>
  failures?.revision.includes("-skew") ? { reason: VERSION_SKEW, message: failures.message } : undefined;

/** The record once this move is made. */
export function failuresAfter(view: View, standing: Failures, move: Move): Failures {
  if (move.outcome === undefined) return standing;
  if (move.outcome === "Succeeded") return undefined;
  const revisions = revisionsOf(view);
  // The verdict on an outdated machine says nothing of the image that the class has now.
  const skew = move.delete?.isUpdated ? move.delete.skew : undefined;
  if (revisions && skew) return { count: 1, revision: revisions.skew, message: skew.slice(0, 1024) };
  const revision = revisions?.failure ?? standing?.revision ?? "";
  return { count: (standing?.count ?? 0) + 1, revision, message: move.message.slice(0, 1024) };
}
