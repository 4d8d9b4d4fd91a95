import { groupBy, remembered } from "../primitives/lists.ts";
import type { Registry } from "./counters.ts";
import { cheapestOption, commit, type Draft, draftOf } from "./drafts.ts";
import { admits, bind, exceededInDomain, exceededOnNode, hasRoom, holds, unmetAffinity } from "./fit.ts";
import { overLimit, pay } from "./limits.ts";
import type { NodeGroup, Option } from "./node-groups.ts";
import { fitsNode, type OpenNode, place } from "./nodes.ts";
import type { Demand, Pod } from "./pods.ts";
import { joinRules } from "./rules.ts";

// Places pods one by one under every rule, on machines that grow to hold them. The result is valid, and seldom cheap.

export interface Market {
  registry: Registry;
  groups: NodeGroup[];
  /** For each pod, the groups that admit it: by their pool's weight, and the cheapest first. */
  tiers: Map<Pod, NodeGroup[][]>;
  /** Whether the machine with the fewest pods is tried first, in place of the latest. It is slower. */
  isEven?: boolean;
}

interface Spot {
  option: Option;
  /** Absent for a new machine. */
  draft?: Draft;
}

type Drafts = Map<NodeGroup, Draft[]>;

/** Looking back over only the latest machines keeps the time in step with the pods. */
const RECENT = 8;

export function tiersOf({ groups, tiers }: Market, pod: Pod): NodeGroup[][] {
  return remembered(tiers, pod, () => {
    const priced = groups.flatMap((group) => {
      const option =
        admits(group.traits, pod.rules) &&
        group.options.find(({ room }) => hasRoom(room, group.blank.used, pod.requests));
      return option ? [option] : [];
    });
    const sorted = priced
      .sort((a, b) => b.group.pool.weight - a.group.pool.weight || a.cost - b.cost)
      .map(({ group }) => group);
    return [...groupBy(sorted, ({ pool }) => pool.weight).values()];
  });
}

function grown(draft: Draft, { requests }: Pod): Option | undefined {
  const { option: current, used, upgrades = current.group.options } = draft;
  const isAllowed = ({ charges }: Option): boolean => !overLimit(charges, current.charges);
  const option = upgrades.find(
    (other) => hasRoom(other.room, used, requests) && holds(other.room, used) && isAllowed(other),
  );
  if (!option && upgrades.length > RECENT)
    draft.upgrades = upgrades.filter((other) => holds(other.room, used) && isAllowed(other));
  return option;
}

function onDraft(drafts: Draft[], pod: Pod, lookBack: number, mayGrow: boolean): Spot | undefined {
  for (let i = drafts.length - 1; i >= 0 && i >= drafts.length - lookBack; i--) {
    const draft = drafts[i];
    if (!draft || exceededOnNode(draft, pod.rules) || unmetAffinity(draft, pod.rules)) continue;
    if (hasRoom(draft.option.room, draft.used, pod.requests)) return { draft, option: draft.option };
    const option = mayGrow && grown(draft, pod);
    if (option) return { draft, option };
  }
  return undefined;
}

function search(market: Market, drafts: Drafts, pod: Pod, withOffered: boolean): Spot | undefined {
  for (const tier of tiersOf(market, pod)) {
    const groups = tier.filter(({ blank }) => !exceededInDomain(blank, pod.rules, withOffered));
    const first = (find: (group: NodeGroup) => Spot | undefined): Spot | undefined => {
      for (const group of groups) {
        const spot = find(group);
        if (spot) return spot;
      }
      return undefined;
    };
    const onNew = (group: NodeGroup): Spot | undefined => {
      if (exceededOnNode(group.blank, pod.rules) || unmetAffinity(group.blank, pod.rules)) return undefined;
      const option = cheapestOption(group, pod.requests);
      return option && { option };
    };
    const fullestFirst = (): Draft[] =>
      groups.flatMap((group) => drafts.get(group) ?? []).sort((a, b) => b.pods.length - a.pods.length);
    const spot =
      (market.isEven ? onDraft(fullestFirst(), pod, Number.POSITIVE_INFINITY, true) : undefined) ??
      first((group) => onDraft(drafts.get(group) ?? [], pod, RECENT, false)) ??
      first((group) => onDraft(drafts.get(group) ?? [], pod, 2, true)) ??
      first(onNew) ??
      first((group) => onDraft(drafts.get(group) ?? [], pod, Number.POSITIVE_INFINITY, true));
    if (spot) return spot;
  }
  return undefined;
}

/** Pods spread over every zone that has machines to offer. Failing that, the scheduler's own rule is enough. */
function find(market: Market, drafts: Drafts, pod: Pod): Spot | undefined {
  return (
    search(market, drafts, pod, true) ??
    (pod.rules.inDomain.length > 0 ? search(market, drafts, pod, false) : undefined)
  );
}

function take({ registry }: Market, drafts: Drafts, pod: Pod, spot: Spot): void {
  const { option, draft = draftOf(option) } = spot;
  if (!spot.draft) {
    commit(registry, [draft], 1);
    remembered(drafts, option.group, () => []).push(draft);
  }
  pay(draft.option.charges, -1);
  pay(option.charges, 1);
  draft.option = option;
  draft.pods.push(pod);
  bind(draft, pod);
}

/** The pod with each preference, from the heaviest down, that can be met beside those before it. */
function relaxed(pod: Pod, variants: Map<string, Pod>, isPlaceable: (pod: Pod) => boolean): Pod | undefined {
  const keeping = (kept: number[]): Pod =>
    remembered(variants, kept.join(), () => ({
      ...pod,
      rules: joinRules([pod.required, ...pod.preferences.filter((_, i) => kept.includes(i))]),
    }));
  if (!isPlaceable(keeping([]))) return undefined;
  const kept: number[] = [];
  for (const i of pod.preferences.keys()) if (isPlaceable(keeping([...kept, i]))) kept.push(i);
  return keeping(kept);
}

export interface Fitted {
  /** Those that were given, and the new ones. All are committed. */
  drafts: Draft[];
  left: Demand[];
}

export function firstFit(market: Market, demand: Demand[], nodes: OpenNode[] = [], given: Draft[] = []): Fitted {
  const drafts: Drafts = groupBy(given, ({ option }) => option.group);
  const placeAll = ({ pod, count }: Demand, isLastCall: boolean): number => {
    const roomy = nodes.filter(
      (node) => hasRoom(node.room, node.used, pod.requests) && admits(node.traits, pod.required),
    );
    const variants = new Map<string, Pod>();
    // The pods that it would like to be near may still be placed.
    const mayRelax =
      pod.preferences.length > 0 && (isLastCall || pod.preferences.every(({ affinity }) => affinity.length === 0));
    // Without these rules, a Node that has refused one of the pods will refuse the next.
    const isSettled = pod.required.inDomain.length + pod.required.affinity.length === 0;
    let at = 0;
    for (let left = count; left > 0; left--) {
      if (!isSettled) at = 0;
      let node = roomy[at];
      while (node && !fitsNode(node, pod)) node = roomy[++at];
      if (node) {
        place(node, pod);
        continue;
      }
      let variant: Pod | undefined = pod;
      let spot = find(market, drafts, pod);
      if (!spot && mayRelax) {
        variant = relaxed(pod, variants, (other) => find(market, drafts, other) !== undefined);
        spot = variant && find(market, drafts, variant);
      }
      if (!variant || !spot) return left;
      take(market, drafts, variant, spot);
    }
    return 0;
  };

  // One pod's place can make another's, so the rest are tried again for as long as that helps.
  let left = demand;
  for (let isLastCall = false; left.length > 0; ) {
    const before = left;
    const after = before.map((one) => ({ pod: one.pod, count: placeAll(one, isLastCall) }));
    left = after.filter(({ count }) => count > 0);
    if (after.some(({ count }, i) => count !== before[i]?.count)) continue;
    if (isLastCall) break;
    isLastCall = true;
  }
  return { drafts: [...drafts.values()].flat(), left };
}
