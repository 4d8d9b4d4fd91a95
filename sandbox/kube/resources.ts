import type { Kind } from "../../lib/api/common.ts";
import { ControlPlaneMachineSets } from "../../lib/api/control-plane-machine-set.ts";
import { DisruptionPolicies } from "../../lib/api/disruption-policy.ts";
import { Machines } from "../../lib/api/machine.ts";
import { MachineClasses } from "../../lib/api/machine-class.ts";
import { MachineDeployments } from "../../lib/api/machine-deployment.ts";
import { MachineLaunches } from "../../lib/api/machine-launch.ts";
import { MachinePools } from "../../lib/api/machine-pool.ts";
import { MachineSets } from "../../lib/api/machine-set.ts";
import { GROUP } from "../../lib/api/names.ts";

export interface Resource {
  group: string;
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Its status is written through the subresource alone. */
  hasStatus?: boolean;
  /** It counts the changes to its spec. */
  hasGeneration?: boolean;
  /** What a field selector may name, besides the name and the namespace. */
  fields?: string[];
  /** A custom resource: this defaults, prunes and checks it, and it is served only while its CRD exists. */
  schema?: Kind["schema"];
}

function builtIn(apiVersion: string, kind: string, traits: Partial<Resource> = {}): Resource {
  const group = apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
  return { group, apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true, ...traits };
}

function custom({ apiVersion, kind, plural, schema }: Kind): Resource {
  return { group: GROUP, apiVersion, kind, plural, namespaced: true, hasStatus: true, hasGeneration: true, schema };
}

const RBAC = "rbac.authorization.k8s.io/v1";
const clusterWide = { namespaced: false };

export const PODS = builtIn("v1", "Pod", {
  hasStatus: true,
  hasGeneration: true,
  fields: ["spec.nodeName", "status.phase"],
});
export const BUDGETS = builtIn("policy/v1", "PodDisruptionBudget", { hasStatus: true, hasGeneration: true });
export const DEPLOYMENTS = builtIn("apps/v1", "Deployment", { hasStatus: true, hasGeneration: true });
export const REPLICA_SETS = builtIn("apps/v1", "ReplicaSet", { hasStatus: true, hasGeneration: true });
export const CRDS = builtIn("apiextensions.k8s.io/v1", "CustomResourceDefinition", clusterWide);

export const RESOURCES: Resource[] = [
  ...[MachineClasses, MachineDeployments, MachineSets, Machines, MachineLaunches, ControlPlaneMachineSets].map(custom),
  custom(DisruptionPolicies),
  custom(MachinePools),
  PODS,
  BUDGETS,
  DEPLOYMENTS,
  REPLICA_SETS,
  CRDS,
  builtIn("apps/v1", "DaemonSet", { hasStatus: true, hasGeneration: true }),
  builtIn("v1", "ResourceQuota", { hasStatus: true }),
  builtIn("storage.k8s.io/v1", "StorageClass", { ...clusterWide, plural: "storageclasses" }),
  builtIn("storage.k8s.io/v1", "CSINode", clusterWide),
  builtIn("v1", "Node", { ...clusterWide, hasStatus: true, fields: ["spec.unschedulable"] }),
  builtIn("v1", "Namespace", clusterWide),
  builtIn("v1", "Secret", { fields: ["type"] }),
  builtIn("v1", "ConfigMap"),
  builtIn("v1", "Service", { hasStatus: true }),
  builtIn("v1", "Event", { fields: ["reason", "type", "involvedObject.name", "involvedObject.kind"] }),
  builtIn("v1", "PersistentVolume", { ...clusterWide, hasStatus: true }),
  builtIn("v1", "PersistentVolumeClaim", { hasStatus: true }),
  builtIn("coordination.k8s.io/v1", "Lease"),
  builtIn("storage.k8s.io/v1", "VolumeAttachment", { ...clusterWide, hasStatus: true }),
  builtIn("networking.k8s.io/v1", "ServiceCIDR", { ...clusterWide, hasStatus: true }),
  builtIn("karpenter.sh/v1", "NodeClaim", clusterWide),
  builtIn(RBAC, "ClusterRole", clusterWide),
  builtIn(RBAC, "ClusterRoleBinding", clusterWide),
  builtIn(RBAC, "Role"),
  builtIn(RBAC, "RoleBinding"),
];

const byKind = new Map(RESOURCES.map((resource) => [resource.kind, resource]));
const byPath = new Map(RESOURCES.map((resource) => [`${resource.apiVersion}/${resource.plural}`, resource]));

export function resourceOf(kind: string): Resource {
  const resource = byKind.get(kind);
  if (!resource) throw new Error(`the in-memory API server has no kind ${kind}`);
  return resource;
}

export const resourceAt = (apiVersion: string, plural: string): Resource | undefined =>
  byPath.get(`${apiVersion}/${plural}`);
