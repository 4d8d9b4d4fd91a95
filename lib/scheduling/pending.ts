import type { SchedulingPod } from "../kube/scheduling.ts";
import { isDaemonPod } from "./shape.ts";

/** What the scheduler said when it last failed to place the pod. */
export function schedulerVerdict({ status }: SchedulingPod): string | undefined {
  const condition = status.conditions?.find(({ type }) => type === "PodScheduled");
  return condition?.reason === "Unschedulable" ? (condition.message ?? "") : undefined;
}

/** Why a pod is not among those that machines are planned for. */
export function whyNotPlanned(pod: SchedulingPod): string | undefined {
  const { metadata, spec, status } = pod;
  if (spec.nodeName) return `it is bound to ${spec.nodeName}`;
  if (metadata.deletionTimestamp) return "it is being deleted";
  if (isDaemonPod(pod)) return "it belongs to a DaemonSet, and so to one Node";
  if (spec.schedulingGates?.[0]) return `it waits for the scheduling gate ${spec.schedulingGates[0].name}`;
  if (status.nominatedNodeName) return `the scheduler is making room for it on ${status.nominatedNodeName}`;
  const verdict = schedulerVerdict(pod);
  if (verdict === undefined) return `${spec.schedulerName ?? "the scheduler"} has not found it unschedulable`;
  if (verdict.includes("ReadWriteOncePod")) return "another pod uses its ReadWriteOncePod claim";
  return undefined;
}
