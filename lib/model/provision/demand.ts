import type { Resources } from "../../api/offerings.ts";
import { parseQuantity, resourcesOf } from "../../api/quantity.ts";
import type { ReplicaSet, ResourceQuota } from "../../kube/replicas.ts";
import type { SchedulingPod } from "../../kube/scheduling.ts";
import { groupBy } from "../../primitives/lists.ts";
import { whyNotPlanned } from "../../scheduling/pending.ts";
import { plus } from "../../scheduling/requests.ts";
import { groupByShape, type PodGroup } from "../../scheduling/shape.ts";
import type { Storage } from "../../scheduling/volumes.ts";
import { controllerOf, createdAt, isDeleting } from "../objects.ts";
import { replicaSetOf } from "./bursts.ts";

/** A ReplicaSet that has made no pod for so long is not about to. */
const GROWING_MS = 20_000;
/** What the controller manager creates in about a minute. A mistyped `replicas` buys no more than this ahead. */
const MOST_EXPECTED = 1000;

export const needsMachine = (pod: SchedulingPod): boolean => whyNotPlanned(pod) === undefined;

const isUntried = ({ spec, status }: SchedulingPod): boolean =>
  !spec.schedulingGates?.length && !status.nominatedNodeName && !status.conditions?.length;

/** The unschedulable pods, and those like them that the scheduler has yet to try. */
export function pendingIn(unbound: SchedulingPod[], storage: Storage): PodGroup[] {
  const candidates = unbound.filter((pod) => needsMachine(pod) || isUntried(pod));
  return groupByShape(candidates, storage).filter(({ pods }) => pods.some(needsMachine));
}

/** One unschedulable pod of each ReplicaSet that may be in the middle of creating more. */
export function forerunnersIn(unbound: SchedulingPod[], now: number): SchedulingPod[] {
  const young = unbound.filter((pod) => needsMachine(pod) && now < createdAt(pod) + GROWING_MS);
  return [...groupBy(young, (pod) => replicaSetOf(pod)?.uid).values()].flatMap((pods) => pods.slice(0, 1));
}

/** Its status counts no pod of a batch until the batch is over, so it can only say that none is missing. */
export const isGrowing = (set: ReplicaSet): boolean =>
  !isDeleting(set) &&
  set.status.replicas < set.spec.replicas &&
  !set.status.conditions?.some(({ type, status }) => type === "ReplicaFailure" && status === "True");

/** What a pod takes of a quota, under each name that a quota may have for it. */
function chargeOf({ spec }: SchedulingPod, requests: Resources): Resources {
  const limits = [...spec.containers, ...(spec.initContainers ?? [])].reduce<Resources>(
    (total, { resources }) => plus(total, resourcesOf(resources?.limits)),
    {},
  );
  const prefixed = (prefix: string, amounts: Resources): Resources =>
    Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [prefix + name, amount]));
  return { ...requests, "count/pods": 1, ...prefixed("requests.", requests), ...prefixed("limits.", limits) };
}

/** A quota's scopes are taken to hold for every pod: what is left out here is bought for once it exists. */
function allowancesOf(quotas: ResourceQuota[]) {
  return quotas.flatMap(({ metadata, spec, status }) =>
    Object.entries(spec.hard).map(([name, hard]) => {
      const resource = name.replace(/^(requests|limits)\./, "");
      const left = parseQuantity(resource, hard) - parseQuantity(resource, status.used[name] ?? 0);
      return { namespace: metadata.namespace, name, left };
    }),
  );
}

export interface Growth {
  replicaSets: ReplicaSet[];
  quotas: ResourceQuota[];
  /** Every pod that these ReplicaSets are known to have, bound or not, once. */
  pods: SchedulingPod[];
}

/** Adds the pods that ReplicaSets are about to create. Their siblings found no Node, so neither will they. */
export function withExpected(pending: PodGroup[], { replicaSets, quotas, pods }: Growth): PodGroup[] {
  const isActive = (pod: SchedulingPod): boolean =>
    !isDeleting(pod) && pod.status.phase !== "Succeeded" && pod.status.phase !== "Failed";
  const existing = groupBy(pods.filter(isActive), (pod) => controllerOf(pod)?.uid);
  const missing = new Map(
    replicaSets.map(({ metadata: { uid }, spec }) => [uid, spec.replicas - (existing.get(uid)?.length ?? 0)]),
  );
  const allowances = allowancesOf(quotas);

  return pending.map((group) => {
    const pod = group.pods.find((each) => missing.has(replicaSetOf(each)?.uid ?? ""));
    const uid = pod && replicaSetOf(pod)?.uid;
    if (!pod || !uid) return group;
    const charge = chargeOf(pod, group.shape.requests);
    const own = allowances.filter(({ namespace, name }) => namespace === pod.metadata.namespace && charge[name]);
    const allowed = own.map(({ name, left }) => Math.floor(left / (charge[name] ?? 1)));
    const expected = Math.max(0, Math.min(missing.get(uid) ?? 0, MOST_EXPECTED, ...allowed));
    for (const allowance of own) allowance.left -= expected * (charge[allowance.name] ?? 0);
    missing.delete(uid);
    return { ...group, count: group.count + expected };
  });
}
