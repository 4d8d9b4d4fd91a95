import { labelValue, qualifiedName, type Taint, taint } from "../api/common.ts";
import { BootstrapError, type Registration } from "./input.ts";

const RESERVED_PREFIX = /^([^/]*\.)?(kubernetes|k8s)\.io\//;
const KUBELET_PREFIX = /^([^/]*\.)?(kubelet|node)\.kubernetes\.io\//;
const KUBELET_LABELS = new Set([
  "kubernetes.io/hostname",
  "kubernetes.io/arch",
  "kubernetes.io/os",
  "beta.kubernetes.io/arch",
  "beta.kubernetes.io/os",
  "beta.kubernetes.io/instance-type",
  "topology.kubernetes.io/region",
  "topology.kubernetes.io/zone",
  "failure-domain.beta.kubernetes.io/region",
  "failure-domain.beta.kubernetes.io/zone",
]);

/** A kubelet that is given any other label refuses to start. Drover sets those once the Node exists. */
function kubeletMaySet(key: string): boolean {
  return !RESERVED_PREFIX.test(key) || KUBELET_PREFIX.test(key) || KUBELET_LABELS.has(key);
}

const identityOf = ({ key, effect }: { key: string; effect: string }): string => `${key}:${effect}`;
const ascending = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** Sorted, so that equal templates give equal bytes, and checked, since a flag has no quoting for commas or spaces. */
export function registrationOf({ labels = {}, taints = [] }: Partial<Registration>): Registration {
  const entries = Object.entries(labels);
  for (const [key, value] of entries) {
    if (qualifiedName.safeParse(key).success && labelValue.safeParse(value).success) continue;
    throw new BootstrapError("nodeTemplate.labels", `${JSON.stringify(key)} has an invalid key or value`);
  }
  for (const [index, each] of taints.entries()) {
    if (taint.safeParse(each).success) continue;
    throw new BootstrapError(`nodeTemplate.taints[${index}]`, "has an invalid key, value or effect");
  }
  return {
    labels: Object.fromEntries(entries.filter(([key]) => kubeletMaySet(key)).sort(([a], [b]) => ascending(a, b))),
    taints: taints.toSorted((a, b) => ascending(identityOf(a), identityOf(b))),
  };
}

/** The user's taints and then the template's, which win: a Node with one key and effect twice is refused. */
export function mergeTaints<T extends { key: string; effect: string }>(users: T[], ours: Taint[]): (T | Taint)[] {
  return [...new Map([...users, ...ours].map((each) => [identityOf(each), each])).values()];
}

export function labelsFlag(labels: Record<string, string>): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}
