import type { InstanceType } from "../../lib/api/offerings.ts";
import { backoffMsOf } from "../../lib/disruption/consolidation/progress.ts";
import { type Load, leastSavingOf, loadAfter, shareOf, steadyAt } from "../../lib/disruption/consolidation/saving.ts";
import { stillFit } from "../../lib/scheduling/moves/drains.ts";
import { findMoves } from "../../lib/scheduling/moves/search.ts";
import type { Candidate } from "../../lib/scheduling/moves/types.ts";
import { type App, poolOf } from "../scheduling/data.ts";
import { droverPlanner, machinesOf, planNodeOf, shapeOfApp } from "../scheduling/drover-planner.ts";
import { loadOf, priceOf, shuffled } from "../scheduling/scheduler-model.ts";
import {
  type Autoscaler,
  budgetOf,
  evict,
  hasRested,
  isMovable,
  isReady,
  launch,
  podsOf,
  REST,
  schedulePending,
  terminate,
  type World,
  type WorldNode,
} from "./world.ts";

const MINUTE_MS = 60_000;

interface Underway {
  removes: WorldNode[];
  successors: WorldNode[];
}

/** Drover's search for moves, with as much of its loops as decides what they cost. */
export function droverAutoscaler(types: InstanceType[], daemons: App[], minSaving: number): Autoscaler {
  const pool = poolOf(types);
  const backoffs = new Map<WorldNode, { count: number; until: number }>();
  let last: { cluster: string; next?: number } | undefined;
  let load: Load | undefined;
  let underway: Underway[] = [];

  const isBackedOff = (world: World, node: WorldNode): boolean => world.minute < (backoffs.get(node)?.until ?? 0);
  /** No move counts on the room of a machine that is backed off. */
  const inputOf = (world: World, nodes: WorldNode[]) => ({
    nodes: nodes.filter((node) => !isBackedOff(world, node)).map((node) => planNodeOf(node, node.name, daemons)),
    daemonSets: daemons.map(shapeOfApp),
    pools: [pool],
  });

  function candidateOf(node: WorldNode, isSteady: boolean): Candidate {
    const [price, pods] = [priceOf(node), podsOf(node).length];
    const leastSaving = leastSavingOf(shareOf(minSaving, isSteady), price, pods, pods);
    return { name: node.name, pool: pool.name, price, leastSaving, restarts: pods, counted: {} };
  }

  function begin(world: World): void {
    const isSteady = load !== undefined && world.minute * MINUTE_MS >= steadyAt(load, REST * MINUTE_MS);
    const candidates = world.nodes
      .filter((node) => isMovable(node) && hasRested(world, node) && !isBackedOff(world, node))
      .map((node) => candidateOf(node, isSteady));
    const cluster = JSON.stringify([candidates, world.nodes.map(({ name, changedAt }) => [name, changedAt])]);
    if (last?.cluster === cluster && last.next === undefined) return;
    const { moves, next } = findMoves({
      ...inputOf(world, world.nodes),
      candidates,
      empty: Object.fromEntries(
        world.nodes.flatMap((node) => (node.apps.size > 0 ? [] : [[node.name, priceOf(node)]])),
      ),
      enough: budgetOf(world),
      from: last?.cluster === cluster ? last.next : 0,
    });
    last = { cluster, next };
    underway = moves.map(({ removes, buys }) => ({
      removes: world.nodes.filter(({ name }) => removes.includes(name)),
      successors: launch(world, machinesOf(buys, types)),
    }));
    for (const node of underway.flatMap(({ removes }) => removes)) node.isLeaving = true;
  }

  function callOff(world: World, { removes, successors }: Underway, { wasCordoned }: { wasCordoned: boolean }): void {
    for (const node of removes) {
      node.isLeaving = false;
      const count = (backoffs.get(node)?.count ?? 0) + 1;
      backoffs.set(node, { count, until: world.minute + backoffMsOf(count, wasCordoned) / MINUTE_MS });
    }
    const unused = successors.filter(({ apps }) => apps.size === 0);
    terminate(world, unused);
  }

  /** The move is called off if its pods no longer fit elsewhere, or if one that is evicted finds no Node. */
  function drain(world: World, move: Underway, node: WorldNode): void {
    const counted = world.nodes.filter((each) => !each.isLeaving || move.removes.includes(each));
    const names = new Set(move.removes.map(({ name }) => name));
    if (!stillFit(inputOf(world, counted), names)) {
      callOff(world, move, { wasCordoned: false });
      return;
    }
    const landed = shuffled(podsOf(node), world.dice).map((app) => evict(world, node, app));
    if (landed.every(Boolean)) terminate(world, [node]);
    else callOff(world, move, { wasCordoned: true });
    schedulePending(world);
  }

  return {
    plan: droverPlanner(types, daemons),
    consolidate(world) {
      const leaving = underway
        .flatMap((move) => move.removes.map((node) => ({ move, node })))
        .filter(({ node }) => node.isLeaving && world.nodes.includes(node));
      for (const { move, node } of leaving.slice(0, budgetOf(world))) if (node.isLeaving) drain(world, move, node);
      const lasting = world.nodes.flatMap(podsOf).filter(({ isJob }) => !isJob);
      if (!world.nodes.some(({ isLeaving }) => isLeaving))
        load = loadAfter(load, loadOf(lasting), world.minute * MINUTE_MS);
      const isSettled = world.pending.size === 0 && world.nodes.every((node) => isReady(world, node));
      if (leaving.length === 0 && isSettled) begin(world);
    },
  };
}
