import type { SchedulingPod } from "../../kube/scheduling.ts";
import { groupBy } from "../../primitives/lists.ts";
import { controllerOf, createdAt, timeOf } from "../objects.ts";

/** Timestamps are in whole seconds, so this is a silence of one to two. */
const QUIET_MS = 2000;
const LONGEST_WAIT_MS = 10_000;
const BURST = 3;

export const unschedulableSince = (pod: SchedulingPod): number =>
  timeOf(pod.status.conditions?.find(({ type }) => type === "PodScheduled")?.lastTransitionTime) || createdAt(pod);

export function replicaSetOf(pod: SchedulingPod): { name: string; uid: string } | undefined {
  const owner = controllerOf(pod);
  return owner?.apiVersion === "apps/v1" && owner.kind === "ReplicaSet" ? owner : undefined;
}

/**
 * Until when to wait for more pods, if they keep arriving: buying for each as it appears ends in many small machines.
 * A ReplicaSet arrives with its first pod, since its `replicas` tells of the others.
 */
export function gatherUntil(pods: SchedulingPod[], boughtAt: number, now: number): number | undefined {
  const arrivals = [...groupBy(pods, (pod) => (replicaSetOf(pod) ?? pod.metadata).uid).values()]
    .map((together) => together.reduce((first, pod) => Math.min(first, unschedulableSince(pod)), Infinity))
    // An API server whose clock is ahead must not hold anything up.
    .filter((at) => at < now + QUIET_MS)
    .sort((a, b) => b - a);
  const length = arrivals.findIndex((at, i) => at - (arrivals[i + 1] ?? -Infinity) >= QUIET_MS) + 1;
  if (length < BURST) return undefined;
  const [last = 0, first = 0] = [arrivals[0], arrivals[length - 1]];
  const until = Math.min(last + QUIET_MS, Math.max(first, boughtAt) + LONGEST_WAIT_MS);
  return until > now ? until : undefined;
}
