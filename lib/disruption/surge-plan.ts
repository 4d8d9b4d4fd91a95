import type { Machine } from "../api/machine.ts";
import type { Pod } from "../kube/kinds.ts";
import type { Deployment, PodDisruptionBudget } from "../kube/workloads.ts";
import { hasFailed, hasJoined } from "../model/machine/facts.ts";
import { createdAt, isDeleting, timeOf } from "../model/objects.ts";
import { hasFinished } from "./drain-plan.ts";
import { budgetOf, maxSurgeOf, neverAllows } from "./surge-safety.ts";
import { hashOf, isPodReady, isSurged, readySince, surgeOf } from "./surged-pods.ts";

/** The longest wait for a successor, since a Deployment may have no progress deadline to speak of. */
const LONGEST_WAIT_MS = 1_800_000;
/** Time enough for a ReplicaSet to create a pod, and for an autoscaler to ask for a machine for it. */
const REACTION_MS = 60_000;
/** Kubernetes keeps its timestamps to the second, and by another clock. */
const SKEW_MS = 2000;

export interface SurgeView {
  deployment: Deployment;
  /** Its pods that the drain would evict now, and all of its pods. */
  leaving: Pod[];
  all: Pod[];
  budgets: PodDisruptionBudget[];
  /** The names of the Nodes that are, or may be, being drained. */
  cordoned: Set<string | undefined>;
  /** False once it is known that no machine is on its way. */
  mayGetRoom: boolean;
  /** Under a provider's deadline there is no time to take turns. */
  isUrgent: boolean;
}

export interface SurgePlan {
  /** They are to be surged now. */
  surge: Pod[];
  /** They stay until a successor is ready. */
  wait: Pod[];
  evict: Pod[];
  putBack: Pod[];
  /** Why a successor is no longer waited for. */
  failure?: string;
}

export const patienceOf = ({ spec }: Deployment): number =>
  Math.min(spec.progressDeadlineSeconds * 1000, LONGEST_WAIT_MS);

/** A ready pod that no drain is about to take. */
export const isStaying = (pod: Pod, cordoned: SurgeView["cordoned"]): boolean =>
  isPodReady(pod) && !isSurged(pod) && !cordoned.has(pod.spec.nodeName);

/** It is joining, or has joined so lately that the scheduler may not have used it yet. */
export const isComing = (machine: Machine, now: number): boolean =>
  !isDeleting(machine) &&
  (hasJoined(machine) ? now - timeOf(machine.status.joinedAt) < REACTION_MS : !hasFailed(machine));

/** For how long a pod like those that are leaving has found no Node, if that is long enough to mean something. */
export function unscheduledFor({ leaving, all }: Pick<SurgeView, "leaving" | "all">, now: number): number {
  const hashes = leaving.map(hashOf);
  const pending = all.filter((pod) => !pod.spec.nodeName && !isDeleting(pod) && hashes.includes(hashOf(pod)));
  const longest = now - Math.min(now, ...pending.map(createdAt));
  return longest < REACTION_MS ? 0 : longest;
}

/** What a drain does now with the pods of one Deployment that allows a surge. */
export function planSurge(view: SurgeView, now: number): SurgePlan {
  const { deployment, leaving, all, cordoned } = view;
  const { replicas, minReadySeconds } = deployment.spec;
  const owned = all.filter((pod) => !isSurged(pod) && !isDeleting(pod) && !hasFinished(pod));
  const available = owned.filter(
    (pod) => isPodReady(pod) && (minReadySeconds === 0 || (readySince(pod) ?? now) + minReadySeconds * 1000 <= now),
  );
  const isServed = available.some((pod) => isStaying(pod, cordoned));
  const isAwaited = (pod: Pod): boolean => isSurged(pod) && !isDeleting(pod) && now < timeOf(surgeOf(pod)?.until);

  function needsSuccessor(pod: Pod): boolean {
    // A successor on a cordoned Node will do, since it is surged in its turn.
    if (!isPodReady(pod) || (isSurged(pod) && available.length >= replicas)) return false;
    const budget = budgetOf(pod, view.budgets);
    return !isServed || (budget !== undefined && neverAllows(budget, replicas));
  }
  const needy = leaving.filter(needsSuccessor);
  const others = leaving.filter((pod) => !needy.includes(pod));

  // They go back, so that their ReplicaSet stops asking for a pod that it cannot have while they wait for their budget.
  const unanswered = needy.filter((pod) => {
    const since = timeOf(surgeOf(pod)?.since);
    const hasSuccessor =
      owned.length >= replicas || all.some((each) => !isSurged(each) && createdAt(each) > since - SKEW_MS);
    return isSurged(pod) && !hasSuccessor && now - since >= REACTION_MS;
  });
  if (unanswered.length > 0)
    return { surge: [], wait: needy.filter((pod) => !unanswered.includes(pod)), evict: others, putBack: unanswered };

  const failure = failureOf(view, needy, now);
  if (failure) return { surge: [], wait: [], evict: leaving, putBack: [], failure };

  const room = view.isUrgent ? needy.length : maxSurgeOf(deployment) - all.filter(isAwaited).length;
  const surge = needy.filter((pod) => !isSurged(pod)).slice(0, Math.max(0, room));
  return { surge, wait: needy.filter((pod) => !surge.includes(pod)), evict: others, putBack: [] };
}

function failureOf(view: SurgeView, needy: Pod[], now: number): string | undefined {
  if (needy.length === 0) return undefined;
  if (unscheduledFor(view, now) > (view.mayGetRoom ? patienceOf(view.deployment) : 0))
    return "no Node takes its successor";
  const expired = needy.find((pod) => surgeOf(pod) && now >= timeOf(surgeOf(pod)?.until));
  if (!expired) return undefined;
  return isSurged(expired) ? "its successor was not ready in time" : "its ReplicaSet created no successor";
}
