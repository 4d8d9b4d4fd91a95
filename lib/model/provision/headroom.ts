import type { MachinePool } from "../../api/machine-pool.ts";
import { ANNOTATION } from "../../api/names.ts";
import { sum } from "../../primitives/lists.ts";
import { shapeOfDaemonSet } from "../../scheduling/shape.ts";
import type { PlanNode, Unplaced } from "../../scheduling/types.ts";
import { isDeleting, isFlagged, nameOf, nextOf } from "../objects.ts";
import { type Decision, nextChances, planAround } from "./decision.ts";
import { headroomKey, isSuspect, retryAt, specsOf } from "./misses.ts";
import { actualNode } from "./plan-nodes.ts";
import { type Order, ordersFor } from "./purchases.ts";
import { type Room, SETTLING_MS } from "./rooms.ts";
import type { ProvisionView } from "./view.ts";

export interface HeadroomDecision extends Pick<Decision, "misses" | "at"> {
  orders: Order[];
  /** The rooms whose free room is a pool's headroom. */
  holders: Set<string>;
  unplaced: Unplaced[];
  /** The pools that would buy more, but for a miss. */
  backedOff: Set<string>;
}

export const hasHeadroom = (pool: MachinePool): boolean =>
  !isDeleting(pool) && (pool.spec.headroom ?? []).some(({ count }) => count > 0);

export const isMarked = ({ machine }: Room): boolean =>
  machine !== undefined && isFlagged(machine, ANNOTATION.headroom);

/** The Nodes whose free room may be headroom, and so whose pods must be known. */
export function offeringHeadroom(rooms: Room[], pools: MachinePool[]): Room[] {
  const keepers = new Set<string | undefined>(pools.filter(hasHeadroom).map(nameOf));
  return rooms.filter(({ pool, stage }) => keepers.has(pool) && stage !== "Closed");
}

const loadOf = ({ pods }: PlanNode): number => sum(pods, ({ shape, count }) => (shape.isDaemon ? 0 : count));

/** Where each pool's headroom is, once the pending pods have their places, and what to buy for the rest of it. */
export function decideHeadroom(view: ProvisionView, rooms: Room[], decision: Decision): HeadroomDecision {
  const { markets, plan: forPods } = decision;
  const shapes = new Map(view.pending.map(({ shape }) => [shape.hash, shape]));
  const planned = new Map(decision.nodes.map((node) => [node.name, node]));
  const candidates = offeringHeadroom(rooms, view.pools).map((room) => {
    const known = planned.get(room.name);
    // The decision may have been made without a young Node's pods.
    const node = known && (known.isComing || room.isReopening) ? known : actualNode(room, view);
    const placed = Object.entries(forPods.placed.get(room.name) ?? {}).flatMap(([hash, count]) => {
      const shape = shapes.get(hash);
      return shape ? [{ shape, count }] : [];
    });
    return { room, node: { ...node, pods: [...node.pods, ...placed] } };
  });
  // Machines that have pods come first, so that an empty one is kept only if it is needed.
  const rank = ({ room, node }: (typeof candidates)[number]): number => 2 * Math.sign(loadOf(node)) + +isMarked(room);
  const nodes = candidates.toSorted((a, b) => rank(b) - rank(a)).map(({ node }) => node);
  const input = { pending: [], nodes, daemonSets: view.daemonSets.map(shapeOfDaemonSet) };
  // A pool that buys nothing now still keeps the room that it has.
  const keeping = markets.map((each) =>
    each.closed ? { ...each, closed: undefined, plan: { ...each.plan, instanceTypes: [] } } : each,
  );
  const plan = planAround(input, keeping, view.now);
  const holders = new Set(plan.headroom);

  const misses = { ...decision.misses };
  for (const { pool, pods } of plan.machines) {
    const last = misses[headroomKey(pool)];
    const isMiss = ({ room, node }: (typeof candidates)[number]): boolean =>
      Object.keys(pods).some((hash) => room.purchase?.pods?.[hash]) &&
      isSuspect(room, last, view.now) &&
      loadOf(node) === 0 &&
      !holders.has(room.name);
    const machine = candidates.find(isMiss)?.room.name;
    if (machine)
      misses[headroomKey(pool)] = { count: (last?.count ?? 0) + 1, at: view.now, machine, specs: specsOf(view) };
  }
  const waits = plan.machines.map(({ pool }) => misses[headroomKey(pool)]).map((miss) => (miss ? retryAt(miss) : 0));
  const due = plan.machines.filter((_, i) => (waits[i] ?? 0) <= view.now);
  const at = nextOf(view.now, [
    ...waits,
    ...candidates.map(({ room: { since } }) => since && since + SETTLING_MS),
    ...(plan.unplaced.length > 0 ? nextChances(markets) : []),
  ]);
  const backedOff = new Set(plan.machines.filter((each) => !due.includes(each)).map(({ pool }) => pool));
  return { orders: ordersFor(due, markets, []), holders, unplaced: plan.unplaced, backedOff, misses, at };
}
