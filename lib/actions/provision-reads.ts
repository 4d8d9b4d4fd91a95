import pMap from "p-map";
import { Machines } from "../api/machine.ts";
import { type MachineClass, MachineClasses } from "../api/machine-class.ts";
import { MachineDeployments } from "../api/machine-deployment.ts";
import type { MachinePool } from "../api/machine-pool.ts";
import { MachineSets } from "../api/machine-set.ts";
import type { InstanceType } from "../api/offerings.ts";
import { type Kube, PARALLEL } from "../kube/client.ts";
import { hasStatus } from "../kube/errors.ts";
import { Namespaces, Nodes, Pods } from "../kube/kinds.ts";
import type { Permission } from "../kube/permission.ts";
import { ReplicaSets, ResourceQuotas } from "../kube/replicas.ts";
import {
  CSINodes,
  DaemonSets,
  SchedulingClaims,
  type SchedulingPod,
  SchedulingPods,
  SchedulingVolumes,
  StorageClasses,
} from "../kube/scheduling.ts";
import { classRefOf } from "../model/deployment/sets.ts";
import { nameOf } from "../model/objects.ts";
import { templateToBuy } from "../model/pool/buying.ts";
import { replicaSetOf } from "../model/provision/bursts.ts";
import {
  forerunnersIn,
  type Growth,
  isGrowing,
  needsMachine,
  pendingIn,
  withExpected,
} from "../model/provision/demand.ts";
import type { Memory } from "../model/provision/memory.ts";
import { suspectsAmong } from "../model/provision/misses.ts";
import { type Room, roomsIn } from "../model/provision/rooms.ts";
import type { ProvisionView, Supply } from "../model/provision/view.ts";
import { groupBy } from "../primitives/lists.ts";
import { boundPodsNeeded } from "../scheduling/bound-pods.ts";
import { requirementsOf, selectorText } from "../scheduling/selectors.ts";
import { claimsOf, NO_STORAGE, type Storage } from "../scheduling/volumes.ts";
import { readingOfferings } from "./offerings.ts";
import { listingPools } from "./pools.ts";

// What a plan reads, for the `provision` and `consolidation` loops and for the command line.

export const UNBOUND = { "spec.nodeName": "", "status.phase": "Pending" };
/** Past this many lists, and a quarter of the Nodes, one list of all pods is cheaper. */
const FEW_LISTS = 8;
/** A Node's devices may come late, and until then its pods count against its promise. */
const RECENT_MS = 300_000;

const LISTED = [
  Nodes,
  Pods,
  Namespaces,
  DaemonSets,
  ResourceQuotas,
  SchedulingClaims,
  SchedulingVolumes,
  StorageClasses,
  CSINodes,
];

export const readingSupply: Permission[] = [
  listingPools,
  readingOfferings,
  ...[MachineClasses, MachineDeployments, MachineSets, Machines].map(
    (kind): Permission => ({ scope: "namespace", kind, verbs: ["list"] }),
  ),
  ...LISTED.map((kind): Permission => ({ scope: "workload", kind, verbs: ["list"] })),
  { scope: "workload", kind: ReplicaSets, verbs: ["get"] },
];

export interface Sources {
  control: Kube;
  workload: Kube;
  offeringsOf(found: MachineClass): Promise<InstanceType[] | undefined>;
}

/** What is read first, since it mostly shows that there is nothing to do. */
export interface Opening {
  pools: MachinePool[];
  unbound: SchedulingPod[];
  memory: Memory;
  now: number;
}

export const readUnbound = (workload: Kube): Promise<SchedulingPod[]> =>
  workload.list(SchedulingPods, { fields: UNBOUND });

/** Sets are read before Machines, so a purchase is seen in one or the other. */
export async function readSupply(
  { control, workload, offeringsOf }: Sources,
  opening: Omit<Opening, "unbound">,
): Promise<Supply> {
  const listingSets = control.list(MachineSets);
  async function readClasses() {
    const [classes, sets] = await Promise.all([control.list(MachineClasses), listingSets]);
    const used = new Set(
      opening.pools.flatMap((pool) => [classRefOf(pool).name, templateToBuy(pool, sets).classRef?.name]),
    );
    const offerings = new Map<string, InstanceType[]>();
    await pMap(classes, async (found) => {
      const types = used.has(nameOf(found)) && (await offeringsOf(found));
      if (types) offerings.set(nameOf(found), types);
    });
    return { classes, offerings };
  }
  const [catalogue, deployments, fleet, nodes, daemonSets] = await Promise.all([
    readClasses(),
    control.list(MachineDeployments),
    listingSets.then(async (sets) => ({ sets, machines: await control.list(Machines) })),
    workload.list(Nodes),
    workload.list(DaemonSets, { cached: true }),
  ]);
  const { pools, memory, now } = opening;
  return { pools, memory, now, ...catalogue, ...fleet, deployments, nodes, daemonSets };
}

export async function readStorage(workload: Kube): Promise<Storage> {
  const [claims, volumes, classes, csiNodes] = await Promise.all([
    workload.list(SchedulingClaims),
    workload.list(SchedulingVolumes),
    workload.list(StorageClasses),
    workload.list(CSINodes),
  ]);
  return { claims, volumes, classes, csiNodes };
}

/** The ReplicaSets that are still creating pods, with their pods and their quotas. */
async function readGrowth(workload: Kube, { unbound, now }: Opening): Promise<Growth> {
  async function ownerOf(pod: SchedulingPod) {
    const { name = "", uid } = replicaSetOf(pod) ?? {};
    const found = await workload.in(pod.metadata.namespace).get(ReplicaSets, name);
    return found && found.metadata.uid === uid && isGrowing(found) ? [found] : [];
  }
  const seen = groupBy(unbound, (pod) => replicaSetOf(pod)?.uid);
  const replicaSets = (await pMap(forerunnersIn(unbound, now), ownerOf, PARALLEL))
    .flat()
    .filter(({ metadata, spec }) => spec.replicas > (seen.get(metadata.uid)?.length ?? 0));

  const byNamespace = [...groupBy(replicaSets, ({ metadata }) => metadata.namespace)];
  const lists = byNamespace.flatMap(([namespace, own]) => {
    const selectors =
      own.length > FEW_LISTS ? [""] : own.map(({ spec }) => selectorText(requirementsOf(spec.selector)));
    return selectors.map((labelSelector) => ({ namespace, labelSelector }));
  });
  const [quotas, pods] = await Promise.all([
    pMap(byNamespace, ([namespace]) => workload.in(namespace).list(ResourceQuotas), PARALLEL),
    readBound(workload, lists),
  ]);
  return { replicaSets, quotas: quotas.flat(), pods };
}

interface PodList {
  namespace?: string;
  labelSelector?: string;
  fields?: Record<string, string>;
}

const once = (pods: SchedulingPod[]): SchedulingPod[] => [
  ...new Map(pods.map((pod) => [pod.metadata.uid, pod])).values(),
];

async function readBound(workload: Kube, lists: PodList[]): Promise<SchedulingPod[]> {
  const whole = lists.filter(({ namespace, labelSelector, fields }) => !namespace && !labelSelector && !fields);
  const read = ({ namespace, ...selection }: PodList) =>
    workload
      .in(namespace)
      .list(SchedulingPods, selection)
      .catch((error: unknown) => {
        // A pod may hold a selector that no list accepts, and must not keep every other pod from its machine.
        if (selection.labelSelector && hasStatus(error, 400)) return [];
        throw error;
      });
  const pods = await pMap(whole.length > 0 ? [{}] : lists, read, PARALLEL);
  return once(pods.flat().filter(({ spec }) => spec.nodeName));
}

function listsOf(rooms: Room[], { nodes }: Supply): PodList[] {
  const names = new Set(rooms.flatMap(({ node }) => (node ? nameOf(node) : [])));
  if (names.size > Math.max(FEW_LISTS, nodes.length / 4)) return [{}];
  return [...names].map((name) => ({ fields: { "spec.nodeName": name } }));
}

const byNode = (pods: SchedulingPod[]): Map<string, SchedulingPod[]> =>
  groupBy(pods, ({ spec, status }) => spec.nodeName ?? status.nominatedNodeName);

/**
 * The scheduler has found no room for these pods, so of the pods that are bound, it reads only those on Nodes that have
 * joined since, and those that a pending pod's rules select.
 */
export async function readView(sources: Sources, opening: Opening): Promise<{ view: ProvisionView; rooms: Room[] }> {
  const { workload } = sources;
  const hasClaims = opening.unbound.some((pod) => needsMachine(pod) && claimsOf(pod).length > 0);
  const [supply, growth, storage] = await Promise.all([
    readSupply(sources, opening),
    readGrowth(workload, opening),
    hasClaims ? readStorage(workload) : NO_STORAGE,
  ]);
  const rooms = roomsIn(supply);
  const seen = pendingIn(opening.unbound, storage);
  const needed = boundPodsNeeded(seen);
  const wantsDevices = seen.some(({ shape }) => Object.keys(shape.requests).some((name) => name.includes("/")));
  const isOpen = ({ stage, isReopening, since = 0 }: Room): boolean =>
    isReopening || stage === "Starting" || stage === "Young" || (wantsDevices && supply.now < since + RECENT_MS);
  const relevant = seen.length > 0 ? [...rooms.filter(isOpen), ...suspectsAmong(rooms, seen, supply).values()] : [];
  const [onNodes, namespaces] = await Promise.all([
    readBound(workload, [...listsOf(relevant, supply), ...needed.lists]),
    needed.namespaces ? workload.list(Namespaces) : undefined,
  ]);

  // A pod that was bound meanwhile is in both lists, and the later counts.
  const pods = once([...opening.unbound, ...growth.pods, ...onNodes]);
  const unbound = new Set(pods.filter(({ spec }) => !spec.nodeName));
  const still = seen
    .map(({ shape, pods }) => ({ shape, pods: pods.filter((pod) => unbound.has(pod)) }))
    .map((group) => ({ ...group, count: group.pods.length }))
    .filter(({ count }) => count > 0);
  const view = {
    ...supply,
    pending: withExpected(still, { ...growth, pods }),
    bound: byNode(pods),
    storage,
    namespaces:
      namespaces && Object.fromEntries(namespaces.map(({ metadata }) => [metadata.name, metadata.labels ?? {}])),
  };
  return { view, rooms };
}

/** The view, with all the pods of these rooms too. */
export async function withPodsOf(workload: Kube, view: ProvisionView, rooms: Room[]): Promise<ProvisionView> {
  const pending = new Set(view.pending.flatMap(({ pods }) => pods.map(({ metadata }) => metadata.uid)));
  const fresh = (await readBound(workload, listsOf(rooms, view))).filter(({ metadata }) => !pending.has(metadata.uid));
  return { ...view, bound: byNode(once([...[...view.bound.values()].flat(), ...fresh])) };
}
