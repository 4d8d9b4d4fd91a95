import { amountOf } from "../api/common.ts";
import type { Pod, Service } from "../kube/kinds.ts";
import { type Deployment, type PersistentVolumeClaim, type PodDisruptionBudget, selects } from "../kube/workloads.ts";
import { isDeleting, nameOf } from "../model/objects.ts";
import { HASH } from "./surged-pods.ts";

/** Each pod gets its own of these, or many nodes can mount them. Any other source may be one node's alone, as `hostPath` is. */
const SHAREABLE = [
  ...["configMap", "secret", "projected", "downwardAPI", "image"],
  ...["emptyDir", "ephemeral", "csi"],
  ...["nfs", "cephfs"],
];

/** How many pods it allows beyond its replicas. One that recreates has no `rollingUpdate`. */
export const maxSurgeOf = ({ spec }: Deployment): number =>
  amountOf(spec.strategy.rollingUpdate?.maxSurge ?? 0, spec.replicas, Math.ceil);

/** Why a Deployment is to get no successor first, if so. */
export function objectionOf(deployment: Deployment | undefined): string | undefined {
  if (!deployment || isDeleting(deployment)) return "its Deployment is gone";
  if (deployment.spec.replicas === 0) return "its Deployment is scaled to 0";
  return maxSurgeOf(deployment) > 0 ? undefined : "its Deployment's strategy allows no surge";
}

export const budgetOf = (pod: Pod, budgets: PodDisruptionBudget[]): PodDisruptionBudget | undefined =>
  budgets.find(({ spec }) => spec.selector && selects(spec.selector, pod));

/** It refuses an eviction even while all the replicas are ready. Kubernetes rounds both percentages up. */
export function neverAllows({ spec }: PodDisruptionBudget, replicas: number): boolean {
  if (spec.maxUnavailable !== undefined) return amountOf(spec.maxUnavailable, replicas, Math.ceil) === 0;
  return amountOf(spec.minAvailable ?? 0, replicas, Math.ceil) >= replicas;
}

export interface Surroundings {
  claims: PersistentVolumeClaim[];
  services: Service[];
  budgets: PodDisruptionBudget[];
}

/** Why this pod cannot run beside its successor, or would lose something along with its hash. */
export function hazardOf(pod: Pod, { claims, services, budgets }: Surroundings): string | undefined {
  const exclusive = pod.spec.volumes?.find((volume) => {
    if (!volume.persistentVolumeClaim) return !SHAREABLE.some((source) => source in volume);
    const modes = claims.find((claim) => nameOf(claim) === volume.persistentVolumeClaim?.claimName)?.spec.accessModes;
    return !modes?.includes("ReadWriteMany") && String(modes) !== "ReadOnlyMany";
  });
  if (exclusive) return `only one node can mount its volume ${exclusive.name}`;

  const { [HASH]: _, ...labels } = pod.metadata.labels ?? {};
  const surged = { ...pod, metadata: { ...pod.metadata, labels } };
  const service = services.find(
    ({ spec }) => spec.selector?.[HASH] !== undefined && selects({ matchLabels: spec.selector }, pod),
  );
  if (service) return `the Service ${nameOf(service)} selects it by ${HASH}`;
  const budget = budgetOf(pod, budgets);
  if (budget !== budgetOf(surged, budgets)) return `a PodDisruptionBudget selects by ${HASH}`;
  return undefined;
}
