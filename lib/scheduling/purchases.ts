import { LABEL } from "../api/names.ts";
import { groupBy, remembered } from "../primitives/lists.ts";
import { domainOf } from "./counters.ts";
import type { Draft } from "./drafts.ts";
import { admits, holds } from "./fit.ts";
import { type Charge, chargesOf, countedOf, overLimit, pay } from "./limits.ts";
import { type NodeGroup, type Offer, roomOf } from "./node-groups.ts";
import type { Pod, Pods } from "./pods.ts";
import { combine } from "./requests.ts";
import type { PlanNode, PlannedMachine, ShapeCounts } from "./types.ts";

/** How much dearer than the planned type another may be. */
const NEARLY = 1.1;
/** A spot machine with few types is soon lost, so it may go further to have this many. */
const SPOT = { types: 4, nearly: 1.25 };
const MAX_TYPES = 20;

type Listing = Offer & { group: NodeGroup };

/** A group's offers in one zone and of one capacity type. */
type Shelves = Map<string, Listing[]>;
const shelfOf = ({ pool }: NodeGroup, { offering }: Offer): string =>
  `${pool.name} ${offering.zone} ${offering.capacityType}`;

/** Among zones that no pod tells apart and that cost the same, the one with the fewest Nodes. */
function inEmptiestZone({ option }: Draft, ofType: Offer[], nodesIn: Map<string, number>): Offer {
  const { capacityType, price, reserved } = option.offering;
  const crowd = ({ offering }: Offer): number => nodesIn.get(offering.zone) ?? 0;
  const same = ofType.filter(
    ({ offering }) => offering.capacityType === capacityType && offering.price === price && !offering.reserved,
  );
  const offer = (reserved ? [] : same).reduce((best, other) => (crowd(other) < crowd(best) ? other : best), option);
  nodesIn.set(offer.offering.zone, crowd(offer) + 1);
  return offer;
}

/** Whether the draft's pods would be as well off in another group, and count in the same domains. */
function isAsGood({ option: { group }, pods }: Draft, other: NodeGroup): boolean {
  if (other === group) return true;
  return [...new Set(pods)].every(({ rules, counters }) => {
    const watched = [
      ...[...rules.onNode, ...rules.inDomain].map(({ counter }) => counter),
      ...rules.affinity.flatMap((rule) => rule.counters),
    ];
    return (
      admits(other.traits, rules) &&
      watched.every((counter) => other.blank.counts.get(counter) === group.blank.counts.get(counter)) &&
      [...watched, ...counters].every(
        ({ topology }) => !topology || domainOf(other.traits, topology) === domainOf(group.traits, topology),
      )
    );
  });
}

/** Charges the limits with the most that any of them would take, so that they hold whichever is launched. */
function withAlternatives(pods: Pods, draft: Draft, planned: Offer, shelf: Listing[]): Offer[] {
  const { price, capacityType, reserved } = planned.offering;
  const chosen = [planned];
  const verdicts = new Map<NodeGroup, boolean>();
  let paid = draft.option.charges;
  for (const offer of reserved ? [] : shelf) {
    const { type, offering, group } = offer;
    const nearly = capacityType === "Spot" && chosen.length < SPOT.types ? SPOT.nearly : NEARLY;
    if (offering.price > price * nearly || chosen.length === MAX_TYPES) break;
    if (offering.price < price || type === planned.type || (type.allocatable.cpu ?? 0) < (draft.used[0] ?? 0)) continue;
    if (!holds(roomOf(pods, group, type), draft.used) || !remembered(verdicts, group, () => isAsGood(draft, group)))
      continue;
    const most = chargesOf(group.allowances, type, offering).map(
      ({ allowance, amount }, i): Charge => ({ allowance, amount: Math.max(amount, paid[i]?.amount ?? 0) }),
    );
    if (overLimit(most, paid)) continue;
    pay(paid, -1);
    pay(most, 1);
    paid = most;
    chosen.push(offer);
  }
  return chosen;
}

export function countsOf(pods: Iterable<[Pod, number]>): ShapeCounts {
  const counts: ShapeCounts = {};
  for (const [{ shape }, count] of pods) counts[shape.hash] = (counts[shape.hash] ?? 0) + count;
  return counts;
}

/** The drafts must be committed. */
export function purchasesOf(pods: Pods, groups: NodeGroup[], drafts: Draft[], nodes: PlanNode[]): PlannedMachine[] {
  const nodesIn = new Map(
    [...groupBy(nodes, ({ labels }) => labels[LABEL.zone])].map(([zone, all]) => [zone, all.length]),
  );
  const byType = new Map<NodeGroup, Map<Offer["type"], Offer[]>>();
  const shelves: Shelves = new Map();
  const stock = ({ pool }: NodeGroup, { offering: { zone, capacityType } }: Offer): Listing[] =>
    groups
      .filter((group) => group.pool === pool)
      .flatMap((group) =>
        group.offers
          .filter(
            ({ offering }) => offering.zone === zone && offering.capacityType === capacityType && !offering.reserved,
          )
          .map(({ type, offering }) => ({ type, offering, group })),
      )
      .sort((a, b) => a.offering.price - b.offering.price);

  return drafts.map((draft) => {
    const { group, type } = draft.option;
    const ofType = remembered(byType, group, () => groupBy(group.offers, (offer) => offer.type)).get(type) ?? [];
    const planned = inEmptiestZone(draft, ofType, nodesIn);
    const offers = withAlternatives(
      pods,
      draft,
      planned,
      remembered(shelves, shelfOf(group, planned), () => stock(group, planned)),
    );
    const { zone, capacityType, price, reserved } = planned.offering;
    const requested: PlannedMachine["requested"] = {};
    for (const { shape, headroomOf } of [...group.daemons, ...draft.pods]) {
      for (const name in headroomOf ? {} : shape.requests)
        requested[name] = (requested[name] ?? 0) + (shape.requests[name] ?? 0);
    }
    return {
      pool: group.pool.name,
      zone,
      capacityType,
      instanceTypes: offers.map((offer) => ({ name: offer.type.name, price: offer.offering.price })),
      price,
      isReserved: reserved !== undefined,
      counted: offers.map((offer) => countedOf(offer.type, offer.offering)).reduce((a, b) => combine(a, b, Math.max)),
      pods: countsOf(draft.pods.map((pod) => [pod, 1])),
      requested,
      allocatable: type.allocatable,
    };
  });
}
