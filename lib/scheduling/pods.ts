import type { Resources } from "../api/offerings.ts";
import { digest } from "../primitives/digest.ts";
import { remembered } from "../primitives/lists.ts";
import { type Counter, filterOf, newRegistry, type Registry } from "./counters.ts";
import { conflictsOf, joinRules, ownCounters, type Rules, rulesFrom, rulesOf, selectingCounters } from "./rules.ts";
import { sortedByKey } from "./selectors.ts";
import { type PodShape, shapeOfTemplate } from "./shape.ts";
import type { PlanInput, PlanPool } from "./types.ts";

/** Amounts in the order of `Dimensions`: the resources, then the volumes of each driver. */
export type Vector = number[];

export interface Dimensions {
  /** CPU, memory and pod slots come first. */
  resources: string[];
  drivers: string[];
}

export function vectorOf(
  { resources, drivers }: Dimensions,
  amounts: Resources,
  volumes: Resources = {},
  noLimit = 0,
): Vector {
  return [...resources.map((name) => amounts[name] ?? 0), ...drivers.map((name) => volumes[name] ?? noLimit)];
}

/** A pod as its Node sees it. */
export interface Occupant {
  shape: PodShape;
  requests: Vector;
  /** Those that count it. */
  counters: Counter[];
}

export interface Pod extends Occupant {
  required: Rules;
  preferences: Rules[];
  /** The required rules, with the preferences that it keeps. */
  rules: Rules;
  headroomOf?: string;
}

export interface Demand {
  pod: Pod;
  count: number;
}

export interface Pods {
  registry: Registry;
  dimensions: Dimensions;
  /** The pending pods in their order, then the headroom. */
  demand: Demand[];
  daemons: Pod[];
  occupantOf(shape: PodShape): Occupant;
}

function headroomShape({ name, taints }: PlanPool, requests: Resources): PodShape {
  return {
    ...shapeOfTemplate("", { metadata: {}, spec: { containers: [] } }),
    hash: digest(JSON.stringify([name, sortedByKey(requests)])).slice(0, 12),
    priority: Number.MIN_SAFE_INTEGER,
    requests: { ...requests, pods: 1 },
    tolerations: taints.map(({ key, effect }) => ({ key, effect, operator: "Exists" })),
  };
}

/** Turns shapes into numbers, filters and counters, which are quick to check. */
export function compilePods({ pending, nodes, daemonSets, pools, namespaces }: PlanInput): Pods {
  const registry = newRegistry(namespaces);
  const wanted = new Map<string, { shape: PodShape; count: number; pool?: string }>();
  const want = (shape: PodShape, count: number, pool?: string): void => {
    if (count > 0) remembered(wanted, shape.hash, () => ({ shape, count: 0, pool })).count += count;
  };
  for (const { shape, count } of pending) want(shape, count);
  for (const pool of pools)
    for (const { requests, count } of pool.headroom) want(headroomShape(pool, requests), count, pool.name);

  const shapes = [...wanted.values()].map(({ shape }) => shape);
  const dimensions = {
    resources: [...new Set(["cpu", "memory", "pods", ...shapes.flatMap(({ requests }) => Object.keys(requests))])],
    drivers: [...new Set(shapes.flatMap(({ volumes }) => Object.keys(volumes)))],
  };
  const own = new Map<string, Counter[]>();
  for (const shape of [...shapes, ...daemonSets, ...nodes.flatMap(({ pods }) => pods.map(({ shape }) => shape))]) {
    remembered(own, shape.hash, () => ownCounters(registry, shape));
  }
  const isChoosy = pools.some(({ taints }) => taints.some(({ effect }) => effect === "PreferNoSchedule"));
  const drafts = [...wanted.values()].map(({ shape, count, pool }) => {
    const { tolerations, volumeAffinity } = shape;
    const filters = [filterOf(registry, { tolerations, pool }), filterOf(registry, { terms: volumeAffinity })];
    const required = joinRules([rulesOf(registry, shape, shape), rulesFrom(filters, conflictsOf(registry, shape))]);
    const preferences = shape.preferences.map((preference) => rulesOf(registry, shape, preference));
    if (isChoosy) preferences.push(rulesFrom([filterOf(registry, { tolerations, isChoosy })]));
    return { shape, count, pool, required, preferences };
  });

  const occupants = new Map<string, Occupant>();
  const occupantOf = (shape: PodShape): Occupant =>
    remembered(occupants, shape.hash, () => ({
      shape,
      requests: vectorOf(dimensions, shape.requests, shape.volumes),
      counters: [...(own.get(shape.hash) ?? []), ...selectingCounters(registry, shape)],
    }));
  const podOf = (shape: PodShape, required: Rules, preferences: Rules[], headroomOf?: string): Pod => {
    const { requests, counters } = occupantOf(shape);
    const rules = preferences.length > 0 ? joinRules([required, ...preferences]) : required;
    return { shape, requests, counters, required, preferences, rules, headroomOf };
  };
  return {
    registry,
    dimensions,
    demand: drafts.map(({ shape, count, pool, required, preferences }) => ({
      pod: podOf(shape, required, preferences, pool),
      count,
    })),
    daemons: daemonSets.map((shape) =>
      podOf(
        shape,
        rulesFrom([filterOf(registry, { tolerations: shape.tolerations, terms: [shape.nodeAffinity] })]),
        [],
      ),
    ),
    occupantOf,
  };
}
