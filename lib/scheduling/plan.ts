import { sum } from "../primitives/lists.ts";
import { cheapest } from "./cheapest.ts";
import { commit, type Draft } from "./drafts.ts";
import { obstacleOf } from "./explain.ts";
import { firstFit, type Market } from "./first-fit.ts";
import { nodeGroupsOf } from "./node-groups.ts";
import { fitsNode, type OpenNode, openNodesOf, place } from "./nodes.ts";
import { compilePods, type Demand } from "./pods.ts";
import { countsOf, purchasesOf } from "./purchases.ts";
import type { Plan, PlanInput, Unplaced } from "./types.ts";
import { hardestFirst } from "./workloads.ts";

/** Cheaper machines leave more of a limit, which the pods that it kept out may then use. */
const MAX_ROUNDS = 3;

/** Packing afresh could miss the fit that a machine was bought for, and buy again. Headroom gives way to pods. */
function keepPromises(nodes: OpenNode[], demand: Demand[]): Demand[] {
  const left = new Map(demand.map((one) => [one.pod.shape.hash, { ...one }]));
  for (const node of nodes) {
    for (const [hash, promised] of Object.entries(node.node.promised ?? {})) {
      const waiting = left.get(hash);
      for (let kept = 0; waiting && waiting.count > 0 && kept < promised; kept++, waiting.count--) {
        if (waiting.pod.headroomOf && !fitsNode(node, waiting.pod)) break;
        place(node, waiting.pod);
      }
    }
  }
  return [...left.values()].filter(({ count }) => count > 0);
}

function buy(market: Market, demand: Demand[], nodes: OpenNode[]): { drafts: Draft[]; left: Demand[] } {
  const pending = demand.filter(({ pod }) => !pod.headroomOf);
  const headroom = demand.filter(({ pod }) => pod.headroomOf);
  const first = firstFit(market, hardestFirst(keepPromises(nodes, pending)), nodes);
  const second = firstFit(market, hardestFirst(keepPromises(nodes, headroom)), nodes, first.drafts);
  let { drafts } = second;
  let left = [...first.left, ...second.left];
  const waiting = (all: Demand[]): number => sum(all, ({ count }) => count);
  for (let round = 1; drafts.length > 0; round++) {
    commit(market.registry, drafts, -1);
    drafts = cheapest(market, drafts, demand);
    commit(market.registry, drafts, 1);
    const before = waiting(left);
    ({ drafts, left } = firstFit(market, left, nodes, drafts));
    if (waiting(left) === before || round === MAX_ROUNDS) break;
  }
  return { drafts, left };
}

/** The cheapest machines that it can find for the pending pods and the headroom, beyond what the given nodes hold. */
export function planMachines(input: PlanInput): Plan {
  const pods = compilePods({ ...input, pending: input.pending.filter(({ shape }) => !shape.unsupported) });
  const nodes = openNodesOf(pods, input.nodes);
  const groups = nodeGroupsOf(pods, pods.demand.length > 0 ? input.pools : []);
  const { drafts, left } = buy({ registry: pods.registry, groups, tiers: new Map() }, pods.demand, nodes);

  const unsupported = input.pending
    .filter(({ shape, count }) => shape.unsupported && count > 0)
    .map(({ shape, count }): Unplaced => ({ shape: shape.hash, count, unsupported: shape.unsupported, pools: [] }));
  const unplaced = left.map(
    ({ pod, count }): Unplaced => ({
      shape: pod.shape.hash,
      count,
      headroomOf: pod.headroomOf,
      pools: input.pools
        .filter(({ name }) => name === (pod.headroomOf ?? name))
        .map((pool) => ({ pool: pool.name, ...obstacleOf(pods, pod, pool, groups) })),
    }),
  );
  const whole = new Set(pods.demand.map(({ pod }) => pod));
  return {
    machines: purchasesOf(pods, groups, drafts, input.nodes),
    placed: new Map(
      nodes.flatMap(({ node, placed }) => {
        const real = [...placed].filter(([pod]) => !pod.headroomOf);
        return real.length > 0 ? [[node.name, countsOf(real)]] : [];
      }),
    ),
    headroom: nodes
      .filter(({ placed }) => [...placed.keys()].some((pod) => pod.headroomOf))
      .map(({ node }) => node.name),
    unplaced: [...unsupported, ...unplaced],
    relaxed: [
      ...new Set(drafts.flatMap((draft) => draft.pods.filter((pod) => !whole.has(pod)).map(({ shape }) => shape.hash))),
    ],
  };
}
