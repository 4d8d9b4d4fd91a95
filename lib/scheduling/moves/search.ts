import { sum } from "../../primitives/lists.ts";
import { commit } from "../drafts.ts";
import { bind, type Host } from "../fit.ts";
import { leastAnywhere, leastOf } from "./rates.ts";
import { budgetOf, compile, priceOf, type Removable, remove, toBuy } from "./removals.ts";
import { setsAmong } from "./sets.ts";
import { type Removal, type Successors, successorsFor, withFirstFit } from "./successors.ts";
import type { Move, MoveInput, Moves } from "./types.ts";

/** Effort is counted in steps, of about one check of fit each, so that equal inputs give equal moves. */
const STEPS = 400_000;
/** Among moves that pay, each restart counts against one as this share of what a pod costs on average. */
const RESTART_SHARE = 0.5;

interface Found {
  set: Removable[];
  move: Move;
  successors: Successors;
}

const restartsOf = (set: Removable[]): number => sum(set, ({ restarts }) => restarts);

/** Finds moves that pay, the best first, within a fixed effort. */
export function findMoves(input: MoveInput): Moves {
  if (input.candidates.length === 0) return { moves: [] };
  const { cluster, all } = compile(input);
  const { market, nodes } = cluster;
  const emptyPrices = new Map<Host, number>(
    nodes.flatMap((host) => (host.node.name in input.empty ? [[host, input.empty[host.node.name] ?? 0]] : [])),
  );
  const gone = new Set<Host>();
  const restartPrice = (RESTART_SHARE * priceOf(all)) / Math.max(1, restartsOf(all));
  const worthOf = (set: Removable[], cost: number): number => priceOf(set) - cost - restartPrice * restartsOf(set);

  function without<T>(set: Removable[], use: (removal: Removal) => T): T {
    const staying = nodes.filter((node) => !gone.has(node) && !set.some((each) => each.node === node));
    remove(cluster, set, 1);
    const result = use({ cluster, sources: set, staying, emptyPrices });
    remove(cluster, set, -1);
    return result;
  }
  const leastCostOf = (removal: Removal): number =>
    withFirstFit(removal, ({ drafts, left }) => (left.length > 0 ? Number.POSITIVE_INFINITY : leastOf(drafts)));
  const ranked = setsAmong(all, ({ price, node }) => Math.max(0, price - leastAnywhere(market.groups, node.used)))
    .map((set) => ({ set, least: without(set, leastCostOf) }))
    .filter(({ set, least }) => least < budgetOf(set))
    .sort((a, b) => worthOf(b.set, b.least) - worthOf(a.set, a.least));

  let steps = 0;
  function tryOut(removal: Removal, set: Removable[]): Found | undefined {
    const { found: successors, steps: spent } = successorsFor(removal, budgetOf(set));
    steps += spent;
    const buys = successors && toBuy(cluster, input, set, successors);
    if (!successors || !buys) return undefined;
    const move = { removes: set.map(({ name }) => name), buys, saving: priceOf(set) - successors.cost };
    return { set, move, successors };
  }

  const paying: Found[] = [];
  let next = input.from ?? 0;
  for (const { set } of ranked.slice(next)) {
    if (steps > STEPS * Math.ceil(nodes.length / 25)) break;
    next++;
    const found = without(set, (removal) => tryOut(removal, set));
    if (found) paying.push(found);
  }
  paying.sort((a, b) => worthOf(b.set, b.successors.cost) - worthOf(a.set, a.successors.cost));

  const moves: Move[] = [];
  /** Those that a move removes, or puts pods on. */
  const taken = new Set<Host>();
  for (const first of paying) {
    const { set } = first;
    if (gone.size >= input.enough) break;
    if (set.some(({ node }) => taken.has(node))) continue;
    // The moves before it have used some of the room.
    const found = moves.length === 0 ? first : without(set, (removal) => tryOut(removal, set));
    if (!found) continue;
    moves.push(found.move);
    remove(cluster, set, 1);
    const bought = found.successors.drafts.map((draft) => ({ ...draft, pods: [] }));
    commit(market.registry, bought, 1);
    for (const { node } of set) for (const hosts of [gone, taken]) hosts.add(node);
    for (const { host, pod } of found.successors.drains[0]?.landings ?? []) {
      bind(host, pod);
      taken.add(host);
    }
  }
  return { moves, next: moves.length === 0 && next < ranked.length ? next : undefined };
}
