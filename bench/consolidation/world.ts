import { sum } from "../../lib/primitives/lists.ts";
import type { Dice } from "../../sandbox/simulation/random.ts";
import type { App } from "../scheduling/data.ts";
import {
  bestNode,
  loadOf,
  type Machine,
  type ModelNode,
  type Planner,
  priceOf,
  shuffled,
  withPod,
} from "../scheduling/scheduler-model.ts";

// A cluster under the model of the scheduler, a minute at a time. A machine takes a minute to boot, and one to drain.

/** In minutes: how long a machine rests after its pods have changed. */
export const REST = 5;

export interface WorldNode extends ModelNode {
  name: string;
  readyAt: number;
  changedAt: number;
  /** A move wants it gone, so the scheduler avoids it. */
  isLeaving?: boolean;
}

export interface World {
  minute: number;
  nodes: WorldNode[];
  pending: Map<App, number>;
  daemons: App[];
  dice: Dice;
  dollars: number;
  evictions: number;
  launched: number;
}

/** What buys machines, and removes them. */
export interface Autoscaler {
  plan: Planner;
  consolidate(world: World): void;
}

export const newWorld = (daemons: App[], dice: Dice): World => ({
  ...{ minute: 0, nodes: [], pending: new Map(), daemons, dice },
  ...{ dollars: 0, evictions: 0, launched: 0 },
});

export const podsOf = ({ apps }: ModelNode): App[] => [...apps].flatMap(([app, count]) => Array<App>(count).fill(app));
export const isReady = (world: World, node: WorldNode): boolean => node.readyAt <= world.minute;
export const hasRested = (world: World, node: WorldNode): boolean => node.changedAt + REST <= world.minute;
/** Neither autoscaler moves a job. */
export const isMovable = (node: WorldNode): boolean =>
  node.apps.size > 0 && ![...node.apps.keys()].some((app) => app.isJob);
/** How many machines may be out of service at once. */
export const budgetOf = ({ nodes }: World): number => Math.ceil(nodes.length / 10);

function add(counts: Map<App, number>, app: App, count: number): void {
  const total = (counts.get(app) ?? 0) + count;
  if (total > 0) counts.set(app, total);
  else counts.delete(app);
}

export function launch(world: World, machines: Machine[]): WorldNode[] {
  const readyAt = world.minute + 1;
  const nodes = machines.map((machine) => ({
    ...machine,
    ...{ name: `node-${world.launched++}`, load: loadOf(world.daemons), apps: new Map(), readyAt, changedAt: readyAt },
  }));
  world.nodes.push(...nodes);
  // The minute of their boot is billed too.
  world.dollars += sum(nodes, priceOf) / 60;
  return nodes;
}

export function terminate(world: World, gone: WorldNode[]): void {
  world.nodes = world.nodes.filter((node) => !gone.includes(node));
}

/** Returns whether the pod found a Node. If not, it is pending. */
export function create(world: World, app: App, cordoned?: WorldNode): boolean {
  const ready = world.nodes.filter((node) => isReady(world, node));
  const open = ready.filter((node) => node !== cordoned);
  const node =
    bestNode(
      app,
      open.filter(({ isLeaving }) => !isLeaving),
      ready,
    ) ?? bestNode(app, open, ready);
  add(node?.apps ?? world.pending, app, 1);
  if (node) Object.assign(node, { load: withPod(node.load, app), changedAt: world.minute });
  return node !== undefined;
}

function takeOff(world: World, node: WorldNode, app: App): void {
  add(node.apps, app, -1);
  Object.assign(node, { load: loadOf([...world.daemons, ...podsOf(node)]), changedAt: world.minute });
}

/** As a ReplicaSet does: a pending pod first, and then one of a Node that has the most. */
export function remove(world: World, app: App): void {
  const count = (node: WorldNode): number => node.apps.get(app) ?? 0;
  const most = Math.max(...world.nodes.map(count));
  if (world.pending.has(app)) add(world.pending, app, -1);
  else if (most > 0) takeOff(world, world.dice.pick(world.nodes.filter((node) => count(node) === most)), app);
}

export function evict(world: World, node: WorldNode, app: App): boolean {
  takeOff(world, node, app);
  world.evictions++;
  return create(world, app, node);
}

export function schedulePending(world: World): void {
  const waiting = [...world.pending].flatMap(([app, count]) => Array<App>(count).fill(app));
  world.pending.clear();
  for (const app of waiting) create(world, app);
}

/** `change` creates and removes this minute's pods. */
export function passMinute(world: World, autoscaler: Autoscaler, change: () => void): void {
  schedulePending(world);
  change();
  const isEmpty = (node: WorldNode): boolean => node.apps.size === 0 && hasRested(world, node) && !node.isLeaving;
  world.dollars += sum(world.nodes, priceOf) / 60;
  terminate(world, world.nodes.filter(isEmpty));
  autoscaler.consolidate(world);
  const open = world.nodes.filter(({ isLeaving }) => !isLeaving);
  if (world.pending.size > 0) launch(world, shuffled(autoscaler.plan(world.pending, open), world.dice));
  world.minute++;
}
