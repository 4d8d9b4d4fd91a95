import { formatQuantity } from "../api/quantity.ts";
import { listed } from "../primitives/lists.ts";
import type { PodTerm } from "./constraints.ts";
import { admits, exceededInDomain, exceededOnNode, holds, unmetAffinity } from "./fit.ts";
import { chargesOf, overLimit } from "./limits.ts";
import { untolerated } from "./node-filter.ts";
import { type NodeGroup, type Offer, roomOf } from "./node-groups.ts";
import type { Pod, Pods, Vector } from "./pods.ts";
import type { Affinity, Ceiling } from "./rules.ts";
import { type Labels, labelIn, meets, meetsAny, type NodeTerms, selectorText } from "./selectors.ts";
import type { Obstacle, PlanPool } from "./types.ts";

/** Names the first requirement of the first term that leaves no machine. */
function mismatch(all: Labels[], [term, ...others]: NodeTerms): string {
  if (!term) return "an empty term, which no Node matches";
  let left = all;
  for (const [i, requirement] of term.entries()) {
    const next = left.filter((labels) => meets(labels, requirement));
    if (next.length > 0) {
      left = next;
      continue;
    }
    const values = [...new Set(left.flatMap((labels) => labelIn(labels, requirement.key) ?? []))].sort();
    const which = left.length < all.length ? `machines with ${selectorText(term.slice(0, i))}` : "machines";
    const have = values.length > 0 ? `have ${listed(values)}` : "lack that label";
    return `${selectorText([requirement])}, and the pool's ${which} ${have}${others.length > 0 ? "; no other term matches either" : ""}`;
  }
  return selectorText(term);
}

function byLabels({ shape }: Pod, groups: NodeGroup[]): Obstacle {
  let labels = groups.flatMap((group) => group.labels);
  for (const [i, terms] of [shape.nodeAffinity, ...shape.volumeAffinity].entries()) {
    const next = labels.filter((one) => meetsAny(one, terms));
    if (next.length === 0 && i > 0)
      return { reason: "VolumeZone", message: `a volume of the pod needs ${mismatch(labels, terms)}` };
    if (next.length === 0) break;
    labels = next;
  }
  return { reason: "NodeAffinity", message: `the pod needs ${mismatch(labels, shape.nodeAffinity)}` };
}

function bySize({ dimensions: { resources, drivers } }: Pods, { requests }: Pod, rooms: Vector[]): Obstacle {
  const amount = (i: number, value: number): string =>
    i < resources.length
      ? `${formatQuantity(resources[i] ?? "", value)} ${resources[i]}`
      : `${value} volumes of ${drivers[i - resources.length]}`;
  for (const [i, wanted] of requests.entries()) {
    const most = rooms.reduce((best, room) => Math.max(best, room[i] ?? 0), 0);
    if (wanted <= most) continue;
    const has = most > 0 ? `has more than ${amount(i, most)} free beside its DaemonSets` : "has any free";
    return {
      reason: "TooLarge",
      message: `the pod needs ${amount(i, wanted)}, and no instance type that it may use ${has}`,
    };
  }
  const all = requests.flatMap((wanted, i) => (wanted > 0 && resources[i] !== "pods" ? amount(i, wanted) : []));
  return { reason: "TooLarge", message: `no instance type that the pod may use has ${all.join(" and ")} free at once` };
}

const selected = ({ selector }: PodTerm): string =>
  selector ? (selector.length > 0 ? `pods with ${selectorText(selector)}` : "any pods") : "no pods";

function byCeiling({ counter, source }: Ceiling, { traits }: NodeGroup): Obstacle {
  const key = counter.topology?.key;
  const where = key ? `in each ${key} that it could have in this pool` : "on every new Node, from a DaemonSet";
  if (!source)
    return { reason: "PodAntiAffinity", message: `a pod whose anti-affinity selects this one runs ${where}` };
  if ("port" in source)
    return {
      reason: "HostPort",
      message: `a DaemonSet takes host port ${source.port}/${source.protocol} on every new Node`,
    };
  if (!("maxSkew" in source))
    return {
      reason: "PodAntiAffinity",
      message: `the pod must keep away from ${selected(source)}, which run ${where}`,
    };
  const message =
    key && labelIn(traits.labels, key) === undefined
      ? `the pod spreads over ${key}, and the pool's machines lack that label`
      : `the pod would skew the spread of ${selected(source)} over ${source.topologyKey} by more than ${source.maxSkew}, wherever this pool put it${source.minDomains > 1 ? ` (minDomains is ${source.minDomains})` : ""}`;
  return { reason: "TopologySpread", message };
}

function byAffinity({ terms }: Affinity): Obstacle {
  const needs = terms.map((term) => `${term.topologyKey} with ${selected(term)}`).join(" and ");
  return { reason: "PodAffinity", message: `the pod must share ${needs}, which no new machine of this pool would` };
}

function byNeighbours({ required }: Pod, group: NodeGroup): Obstacle | undefined {
  const ceiling = exceededOnNode(group.blank, required) ?? exceededInDomain(group.blank, required, false);
  const affinity = unmetAffinity(group.blank, required);
  return ceiling ? byCeiling(ceiling, group) : affinity && byAffinity(affinity);
}

function byLimit(group: NodeGroup, { type, offering }: Offer): Obstacle {
  const charge = overLimit(chargesOf(group.allowances, type, offering));
  if (!charge)
    return { reason: "NoCapacity", message: `the capacity reservation of ${type.name} in ${offering.zone} is used up` };
  const { name, left } = charge.allowance;
  const [has, needs] = [Math.max(0, left), charge.amount].map((amount) => formatQuantity(name, amount));
  return {
    reason: "Limit",
    message: `limits.${name} has ${has} left, and ${type.name}, the cheapest type that fits, takes ${needs}`,
  };
}

/** Why a pool has no machine for a pod, with the plan's own machines committed. */
export function obstacleOf(pods: Pods, pod: Pod, pool: PlanPool, all: NodeGroup[]): Obstacle {
  const groups = all.filter((group) => group.pool === pool);
  if (groups.length === 0)
    return { reason: "NoOfferings", message: "no offering of its class meets the pool's requirements" };
  const taint = untolerated(pool.taints, { tolerations: pod.shape.tolerations });
  if (taint) {
    const value = taint.value ? `=${taint.value}` : "";
    return { reason: "Taint", message: `the pod does not tolerate the taint ${taint.key}${value}:${taint.effect}` };
  }
  const admitting = groups.filter(({ traits }) => admits(traits, pod.required));
  if (admitting.length === 0) return byLabels(pod, groups);

  const sized = admitting.map((group) => ({ group, sizes: sizesOf(pods, group) }));
  const fitting = sized.flatMap(({ group, sizes }) => {
    const size = sizes.find(({ room }) => holds(room, pod.requests));
    return size ? { group, ...size, obstacle: byNeighbours(pod, group) } : [];
  });
  const [best] = fitting.sort(
    (a, b) =>
      Number(!!a.obstacle) - Number(!!b.obstacle) ||
      Number(a.isEmpty) - Number(b.isEmpty) ||
      a.offering.price - b.offering.price,
  );
  if (!best)
    return bySize(
      pods,
      pod,
      sized.flatMap(({ sizes }) => sizes.map(({ room }) => room)),
    );
  if (best.obstacle) return best.obstacle;
  if (!best.isEmpty) return byLimit(best.group, best);
  const { zone, capacityType } = best.offering;
  return {
    reason: "NoCapacity",
    message: `every offering that fits, such as ${capacityType} ${best.type.name} in ${zone}, has no capacity now`,
  };
}

type Size = Offer & { room: Vector; isEmpty: boolean };
const knownSizes = new WeakMap<NodeGroup, Size[]>();

/** Each type once: those with capacity before the others, reservations last among them, and then the cheapest first. */
function sizesOf(pods: Pods, group: NodeGroup): Size[] {
  const once = (offers: Offer[], isEmpty: boolean): Size[] => {
    const dearest = offers.toSorted(
      (a, b) => Number(!!b.offering.reserved) - Number(!!a.offering.reserved) || b.offering.price - a.offering.price,
    );
    const each = new Map(dearest.map((offer) => [offer.type, offer]));
    return dearest
      .filter((offer) => each.get(offer.type) === offer)
      .reverse()
      .map((offer) => ({ ...offer, room: roomOf(pods, group, offer.type), isEmpty }));
  };
  const sizes = knownSizes.get(group) ?? [...once(group.offers, false), ...once(group.empty, true)];
  knownSizes.set(group, sizes);
  return sizes;
}
