import * as z from "zod";
import { type Kind, objectMeta } from "../../lib/api/common.ts";
import { type ControlPlaneMachineSet, ControlPlaneMachineSets } from "../../lib/api/control-plane-machine-set.ts";
import { DisruptionPolicies, type DisruptionPolicy } from "../../lib/api/disruption-policy.ts";
import { type Machine, Machines } from "../../lib/api/machine.ts";
import { type MachineClass, MachineClasses } from "../../lib/api/machine-class.ts";
import { type MachineDeployment, MachineDeployments } from "../../lib/api/machine-deployment.ts";
import { type MachineLaunch, MachineLaunches } from "../../lib/api/machine-launch.ts";
import type { MachinePool } from "../../lib/api/machine-pool.ts";
import { MachinePools } from "../../lib/api/machine-pool.ts";
import { type MachineSet, MachineSets } from "../../lib/api/machine-set.ts";
import { instanceIdOf, TAG } from "../../lib/api/names.ts";
import {
  Events,
  type Lease,
  Leases,
  type Node,
  Nodes,
  type Pod,
  Pods,
  type Secret,
  Secrets,
} from "../../lib/kube/kinds.ts";
import type { Instance } from "../aws/instance.ts";
import type { SimulatedAws } from "../aws/types.ts";
import type { ApiServer, Collection } from "../kube/index.ts";
import type { Site } from "./installation.ts";
import { cleanExpiredTokens, isAnonymous, isReady, runKubelets } from "./nodes.ts";
import { type PodEnd, runPods } from "./pods.ts";
import { runWorkload, type Workload, type WorkloadOptions } from "./workload.ts";

const event = z.object({
  metadata: objectMeta,
  type: z.string(),
  reason: z.string(),
  message: z.string(),
  involvedObject: z.object({ kind: z.string(), name: z.string() }),
});
export type Event = z.infer<typeof event>;
export const FullEvents: Kind<Event> = { ...Events, schema: event };

/** A Machine, a Node or an instance; or the name or id of one. */
export type Host = Machine | Node | Instance | string;

/** How the API server treats Drover. Its kubelets and controllers go on regardless. */
export type Reach = "up" | "unreachable" | "hanging" | "denying";

export interface SimulatedCluster extends Site {
  /** Its own API server, and the one that holds its resources: the same, unless it has a hub. */
  api: ApiServer;
  home: ApiServer;
  reach: Reach;
  /** While true, its watches stay open and deliver no change. */
  losesWatchEvents: boolean;
  /** Breaks the connection of every open watch. */
  dropWatches(): void;

  apply(...manifests: object[]): void;
  classes: Collection<MachineClass>;
  deployments: Collection<MachineDeployment>;
  pools: Collection<MachinePool>;
  sets: Collection<MachineSet>;
  controlPlanes: Collection<ControlPlaneMachineSet>;
  machines: Collection<Machine>;
  launches: Collection<MachineLaunch>;
  policies: Collection<DisruptionPolicy>;
  leases: Collection<Lease>;
  secrets: Collection<Secret>;
  nodes: Collection<Node>;
  /** Those of the namespace `default`, where workloads run. */
  pods: Collection<Pod>;
  events(reason?: string): Event[];
  readyNodes(): Node[];
  /** The instances with its tag that are not terminated or shutting down. */
  instances(): Instance[];
  /** Throws if there is none. */
  instanceOf(host: Host): Instance;
  nodeOf(host: Host): Node | undefined;

  runWorkload(options: WorkloadOptions): Workload;
  workloads: Workload[];
  podEnds: PodEnd[];
  /** The kubelet falls silent while the instance runs on. The Node turns Unknown after 50 s, or `atOnce`. */
  hang(host: Host, options?: { atOnce?: boolean }): void;
  isAlive(nodeName: string): boolean;
  recover(host: Host): void;
  setNodeCondition(host: Host, type: string, status: "True" | "False" | "Unknown"): void;
}

export const exists = ({ state }: Instance): boolean => state !== "terminated" && state !== "shutting-down";

export interface ClusterOptions {
  site: Site;
  api: ApiServer;
  home: ApiServer;
  aws: SimulatedAws;
  bootMs(): number;
}

export function createCluster({ site, api, home, aws, bootMs }: ClusterOptions): SimulatedCluster {
  const { namespace } = site;
  const isOurs = ({ tags, account, region }: Instance): boolean =>
    tags[TAG.cluster] === site.name && account === site.account && region === site.region;
  const kubelets = runKubelets({ api, aws, joins: isOurs, bootMs });
  const machines = home.collection(Machines, namespace);
  const nodes = api.collection(Nodes);
  const events = home.collection(FullEvents, namespace);
  const workloads: Workload[] = [];
  cleanExpiredTokens(api);

  function findInstance(host: Host): Instance | undefined {
    if (typeof host !== "string") {
      return "spec" in host ? aws.ec2.instance(instanceIdOf(host.spec.providerID ?? "")) : host;
    }
    const object = machines.get(host) ?? nodes.get(host);
    return object ? findInstance(object) : aws.ec2.instance(host);
  }
  function instanceOf(host: Host): Instance {
    const instance = findInstance(host);
    if (instance) return instance;
    throw new Error(`${typeof host === "string" ? host : "metadata" in host && host.metadata.name} has no instance`);
  }

  return {
    ...site,
    api,
    home,
    reach: "up",
    losesWatchEvents: false,
    dropWatches: api.dropWatches,
    apply(...manifests) {
      for (const manifest of manifests) home.apply(manifest, namespace);
    },
    classes: home.collection(MachineClasses, namespace),
    deployments: home.collection(MachineDeployments, namespace),
    pools: home.collection(MachinePools, namespace),
    sets: home.collection(MachineSets, namespace),
    controlPlanes: home.collection(ControlPlaneMachineSets, namespace),
    machines,
    launches: home.collection(MachineLaunches, namespace),
    policies: home.collection(DisruptionPolicies, namespace),
    leases: home.collection(Leases, namespace),
    secrets: home.collection(Secrets, namespace),
    nodes,
    pods: api.collection(Pods, "default"),
    events: (reason) => events.list().filter((each) => reason === undefined || each.reason === reason),
    readyNodes: () => nodes.list().filter(isReady),
    instances: () => aws.ec2.instances().filter((instance) => isOurs(instance) && exists(instance)),
    instanceOf,
    nodeOf(host) {
      const instance = findInstance(host);
      const node = instance && nodes.get(instance.privateDnsName);
      if (instance && node && !node.spec.providerID) return isAnonymous(instance) ? node : undefined;
      return node?.spec.providerID === instance?.providerID ? node : undefined;
    },
    runWorkload(options) {
      const workload = runWorkload(api, options);
      workloads.push(workload);
      return workload;
    },
    workloads,
    podEnds: runPods(api, kubelets),
    hang: (host, options) => kubelets.hang(instanceOf(host), options),
    isAlive: kubelets.isAlive,
    recover: (host) => kubelets.recover(instanceOf(host)),
    setNodeCondition: (host, type, status) => kubelets.setCondition(instanceOf(host).privateDnsName, type, status),
  };
}
