import { hasOlderCRD } from "../../actions/crds.ts";
import { type Bootstrap, type MachineClass, MachineClasses, type ResolvedClass } from "../../api/machine-class.ts";
import { isSameJson } from "../../kube/merge-patch.ts";
import type { Step } from "../../runtime/step.ts";

/** `maxPods: 58`, `max-pods = 58`, `--max-pods=58` or `{ name: max-pods, value: "58" }`, outside a comment. */
const MAX_PODS = /^[^#\n]*?max-?pods(?:\W+(?:value\W+)?(\d{1,5})\b)?/gim;

/** Each different limit that user data names, with undefined for one that it works out. */
const limitsIn = (userData: string): (number | undefined)[] => [
  ...new Set([...userData.matchAll(MAX_PODS)].map(([, limit]) => Number(limit) || undefined)),
];

export function podLimitIn(userData = ""): number | undefined {
  const [limit, ...others] = limitsIn(userData);
  return others.length === 0 ? limit : undefined;
}

/**
 * The kubelet's limit on pods: the one that the user data sets, or else the driver's, which only EKS's images go by.
 * Nothing where the user data works it out, or names several.
 */
export function withPodLimit(resolved: ResolvedClass, bootstrap?: Bootstrap, secretText?: string): ResolvedClass {
  if (!resolved.capacity || !bootstrap) return resolved;
  const userData = secretText ?? bootstrap.userData ?? "";
  const byDefault = ["AL2023", "Bottlerocket"].includes(bootstrap.type) ? resolved.capacity.maxPods : undefined;
  const maxPods = limitsIn(userData).length === 0 ? byDefault : podLimitIn(userData);
  return { ...resolved, capacity: { ...resolved.capacity, maxPods } };
}

/** Leaves out what the cluster's CRD would drop, or every step would write it again. `lack` says so. */
export async function storable(
  step: Step,
  { status }: MachineClass,
  resolved: ResolvedClass,
): Promise<{ resolved: ResolvedClass; lack?: string }> {
  if (!resolved.capacity || isSameJson(resolved.capacity, status.resolved?.capacity)) return { resolved };
  if (!(await hasOlderCRD(step, MachineClasses))) return { resolved };
  const { cpu, memoryMiB, gpus, architecture } = resolved.capacity;
  return {
    resolved: { ...resolved, capacity: { cpu, memoryMiB, gpus, architecture } },
    lack: "under this older CRD the autoscaler is not told its GPU type, disk, pod limit or region; apply the output of `drover manifests`",
  };
}
