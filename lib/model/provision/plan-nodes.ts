import type { ResolvedClass } from "../../api/machine-class.ts";
import { LABEL } from "../../api/names.ts";
import type { Resources } from "../../api/offerings.ts";
import { resourcesOf } from "../../api/quantity.ts";
import { comingNode } from "../../scheduling/coming.ts";
import { plus, requestsOf } from "../../scheduling/requests.ts";
import { HOSTNAME } from "../../scheduling/selectors.ts";
import { groupByShape } from "../../scheduling/shape.ts";
import type { PlanNode, PodCount, ShapeCounts } from "../../scheduling/types.ts";
import { attachLimitsOf } from "../../scheduling/volumes.ts";
import { isDeleting, labelOf, nameOf } from "../objects.ts";
import { zonesOf } from "../pool/purchases.ts";
import { type Market, templateLabelsOf } from "./markets.ts";
import type { Room } from "./rooms.ts";
import type { ProvisionView } from "./view.ts";

const CORDON = "node.kubernetes.io/unschedulable";
/** Device plugins take a while to report their resources. */
const DEVICES_MS = 300_000;
/** For a type that no Node or offering tells of. Too much costs a pod one boot, and too little buys a machine in vain. */
const ESTIMATE = { reservedCpu: 60, memoryShare: 0.88, diskShare: 0.9, pods: 110 };

type Expected = Pick<PlanNode, "labels" | "allocatable" | "possibleLabels" | "volumeLimits">;

const only = (values: string[] = []): string | undefined => (values.length === 1 ? values[0] : undefined);
const present = <T>(record: Record<string, T | undefined>): Record<string, T> =>
  Object.fromEntries(Object.entries(record).filter((entry): entry is [string, T] => Boolean(entry[1])));

function estimateOf({
  cpu,
  memoryMiB,
  gpus,
  gpuResource,
  diskGiB = 0,
  maxPods,
}: NonNullable<ResolvedClass["capacity"]>) {
  return present({
    cpu: cpu * 1000 - ESTIMATE.reservedCpu,
    memory: Math.floor(memoryMiB * ESTIMATE.memoryShare) * 2 ** 20,
    "ephemeral-storage": Math.floor(diskGiB * ESTIMATE.diskShare) * 2 ** 30,
    pods: maxPods ?? ESTIMATE.pods,
    ...(gpuResource && { [gpuResource]: gpus }),
  });
}

/** What a machine of a deployment, or of no owner, will be: as a sibling's Node is, or else as its class says. */
function expectedOfClass(room: Room, { classes }: ProvisionView, sibling: Room | undefined): Expected {
  const { set, spec, machine } = room;
  const resolved =
    set?.spec.classSnapshot?.resolved ?? classes.find((each) => nameOf(each) === spec?.classRef?.name)?.status.resolved;
  const own = (key: string): string | undefined => machine && labelOf(machine, key);
  const labels = present({
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": resolved?.capacity?.architecture,
    ...resolved?.capacity?.labels,
    [LABEL.zone]: own(LABEL.zone) ?? spec?.failureDomain ?? only(resolved?.zones),
    [LABEL.instanceType]: own(LABEL.instanceType) ?? only(resolved?.instanceTypes),
    [LABEL.capacityType]: own(LABEL.capacityType) ?? only(resolved?.capacityTypes),
    [LABEL.deployment]: room.deployment,
    [LABEL.set]: set && nameOf(set),
  });
  const estimate = resolved?.capacity && estimateOf(resolved.capacity);
  return { labels, allocatable: sibling ? resourcesOf(sibling.node?.status.allocatable) : estimate };
}

function expectedOfPurchase({ name, machine, purchase, spec, pool = "" }: Room, markets: Market[]): Expected {
  const market = markets.find(({ plan }) => plan.name === pool);
  if (!purchase || !market || !spec) return { labels: {}, allocatable: {} };
  const [type, kind, zone] = [LABEL.instanceType, LABEL.capacityType, LABEL.zone].map(
    (key) => machine && labelOf(machine, key),
  );
  const expected = comingNode(
    name,
    { ...market.plan, labels: { ...templateLabelsOf(spec), [LABEL.pool]: pool } },
    {
      zones: zone ? [zone] : zonesOf(purchase),
      capacityType: purchase.capacityTypes.find((each) => each === kind) ?? purchase.capacityType,
      instanceTypes: type ? [type] : purchase.instanceTypes,
    },
  );
  // Its type may have left the offerings, or they may be read anew after an edit of the class.
  const { cpu = 0, memory = 0, pods = 0 } = purchase.counted ?? {};
  const estimate = {
    cpu: Math.max(0, cpu - ESTIMATE.reservedCpu),
    memory: Math.floor(memory * ESTIMATE.memoryShare),
    pods,
  };
  return { ...expected, allocatable: expected.allocatable ?? present(estimate) };
}

function unfilled(promised: ShapeCounts = {}, pods: PodCount[]): ShapeCounts {
  const left = { ...promised };
  for (const { shape, count } of pods) if (left[shape.hash]) left[shape.hash] = (left[shape.hash] ?? 0) - count;
  return Object.fromEntries(Object.entries(left).filter(([, count]) => count > 0));
}

/** A Node as it is, with all its room. */
export function actualNode({ name, node, pool }: Room, { bound, storage }: ProvisionView): PlanNode {
  return {
    name,
    labels: node?.metadata.labels ?? {},
    taints: node?.spec.taints ?? [],
    pods: groupByShape((node && bound.get(nameOf(node))) ?? [], storage),
    allocatable: resourcesOf(node?.status.allocatable),
    volumeLimits: node && attachLimitsOf(nameOf(node), storage),
    pool,
  };
}

/** As it would be without its cordon, and with the room of the pods that its drain has sent on their way. */
function reopenedNode(room: Room, view: ProvisionView): PlanNode {
  const node = actualNode(room, view);
  const pods = (room.node && view.bound.get(nameOf(room.node))) ?? [];
  const leaving = pods.filter((pod) => isDeleting(pod) || labelOf(pod, LABEL.surged) !== undefined);
  return {
    ...node,
    taints: node.taints.filter(({ key }) => key !== CORDON),
    allocatable: leaving.reduce((room, { spec }) => plus(room, requestsOf(spec)), node.allocatable ?? {}),
  };
}

/** The Nodes and machines as the planner sees them. Only those that are starting, young or reopening may take a pending pod. */
export function planNodesOf(rooms: Room[], view: ProvisionView, markets: Market[]): PlanNode[] {
  const siblings = new Map(
    rooms.filter(({ set, node }) => set && node?.status.allocatable).map((room) => [room.set, room]),
  );
  const asked = new Set(view.pending.flatMap(({ shape }) => Object.keys(shape.requests)));
  const expectedOf = (room: Room): Expected =>
    room.pool ? expectedOfPurchase(room, markets) : expectedOfClass(room, view, siblings.get(room.set));
  function awaitsDevices(room: Room, real: Resources = {}): boolean {
    if (room.stage === "Closed" || !room.spec || view.now >= (room.since ?? 0) + DEVICES_MS) return false;
    return [...asked].some((name) => name.includes("/") && !real[name] && expectedOf(room).allocatable?.[name]);
  }

  const nodes = rooms.flatMap((room): PlanNode[] => {
    if (room.isReopening) return [];
    const actual = actualNode(room, view);
    if (room.stage !== "Starting" && !awaitsDevices(room, actual.allocatable)) {
      if (!room.node) return [];
      return [room.stage === "Young" ? actual : { ...actual, allocatable: undefined }];
    }
    const { labels, allocatable, possibleLabels, volumeLimits } = expectedOf(room);
    const known = { [HOSTNAME]: room.name, ...(room.spec && templateLabelsOf(room.spec)), ...labels, ...actual.labels };
    const starting: PlanNode = {
      ...actual,
      labels: known,
      possibleLabels: room.node ? undefined : possibleLabels,
      taints: room.spec?.nodeTemplate?.taints ?? [],
      allocatable: { ...allocatable, ...present(actual.allocatable ?? {}) },
      volumeLimits: { ...volumeLimits, ...actual.volumeLimits },
      isComing: true,
      promised: unfilled(room.purchase?.pods, actual.pods),
    };
    return [starting];
  });
  // What the scheduler has put on a Node was seldom its promise, so the machines that have none keep theirs first.
  nodes.sort((a, b) => +(a.pods.length > 0) - +(b.pods.length > 0));
  return [...nodes, ...rooms.filter(({ isReopening }) => isReopening).map((room) => reopenedNode(room, view))];
}
