import type { Constraints, HostPort, PodTerm, Spread } from "./constraints.ts";
import {
  addToIndex,
  type Counter,
  counterOf,
  filterOf,
  isSelected,
  lookUp,
  type Registry,
  type Topology,
  topologyOf,
} from "./counters.ts";
import type { NodeFilter } from "./node-filter.ts";
import type { PodShape } from "./shape.ts";

/** A count that must be at most `max` before the pod comes. For spread, that is above the emptiest domain. */
export interface Ceiling {
  counter: Counter;
  max: number;
  /** Set for spread. */
  minDomains?: number;
  /** Where it comes from. Nothing means the anti-affinity of other pods. */
  source?: PodTerm | Spread | HostPort;
}

/** Counts that must all be above zero. The first of pods that select each other may go anywhere. */
export interface Affinity {
  counters: Counter[];
  terms: PodTerm[];
  selectsItself: boolean;
}

export interface Rules {
  filters: NodeFilter[];
  onNode: Ceiling[];
  inDomain: Ceiling[];
  affinity: Affinity[];
}

export const joinRules = (all: Rules[]): Rules => ({
  filters: all.flatMap(({ filters }) => filters),
  onNode: all.flatMap(({ onNode }) => onNode),
  inDomain: all.flatMap(({ inDomain }) => inDomain),
  affinity: all.flatMap(({ affinity }) => affinity),
});

export const rulesFrom = (filters: NodeFilter[], ceilings: Ceiling[] = [], affinity: Affinity[] = []): Rules => ({
  filters,
  onNode: ceilings.filter(({ counter }) => !counter.topology),
  inDomain: ceilings.filter(({ counter }) => counter.topology),
  affinity,
});

const nameOf = (terms: PodTerm[]): string =>
  JSON.stringify(terms.map(({ selector, namespaces, namespaceSelector }) => [selector, namespaces, namespaceSelector]));

function selecting(
  registry: Registry,
  terms: PodTerm[],
  topology: Topology | undefined,
  countsTerminating: boolean,
): Counter {
  return counterOf(registry, `${countsTerminating} ${nameOf(terms)}`, topology, (counter) =>
    addToIndex(registry.selecting, terms, { counter, countsTerminating }),
  );
}

/** A Node counts for a pod's spread only if it has every key that the pod spreads over. */
function spreadCeiling(registry: Registry, shape: PodShape, spread: Spread, all: Spread[]): Ceiling {
  const hasKeys = [all.map(({ topologyKey }) => ({ key: topologyKey, operator: "Exists" }))];
  const topology = topologyOf(registry, spread.topologyKey, {
    terms: spread.honorsAffinity ? [hasKeys, shape.nodeAffinity] : [hasKeys],
    tolerations: spread.honorsTaints ? shape.tolerations : undefined,
  });
  return {
    counter: selecting(registry, [spread], topology, false),
    max: spread.maxSkew - Number(isSelected(registry, [spread], shape)),
    minDomains: spread.minDomains,
    source: spread,
  };
}

export function rulesOf(registry: Registry, shape: PodShape, constraints: Constraints): Rules {
  const { nodeAffinity, affinity = [], antiAffinity = [], spread = [] } = constraints;
  const count = (terms: PodTerm[], { topologyKey }: PodTerm): Counter =>
    selecting(registry, terms, topologyOf(registry, topologyKey), true);
  // The scheduler counts only the pods that all of a pod's affinity terms select.
  const counters = affinity.map((term) => count(affinity, term));
  return rulesFrom(
    nodeAffinity ? [filterOf(registry, { terms: [nodeAffinity] })] : [],
    [
      ...antiAffinity.map((term) => ({ counter: count([term], term), max: 0, source: term })),
      ...spread.map((one) => spreadCeiling(registry, shape, one, spread)),
    ],
    counters.length > 0 ? [{ counters, terms: affinity, selectsItself: isSelected(registry, affinity, shape) }] : [],
  );
}

const portCounter = (registry: Registry, { protocol, port }: HostPort, address: string): Counter =>
  counterOf(registry, `${protocol} ${port} on ${address}`);

/** The counters of the pods that have the same anti-affinity terms or host ports. */
export function ownCounters(registry: Registry, { antiAffinity, hostPorts }: PodShape): Counter[] {
  return [
    ...antiAffinity.map((term) =>
      counterOf(registry, `repels ${nameOf([term])}`, topologyOf(registry, term.topologyKey), (counter) =>
        addToIndex(registry.repelling, [term], counter),
      ),
    ),
    ...hostPorts.flatMap((port) => ["any", port.ip ?? "all"].map((address) => portCounter(registry, port, address))),
  ];
}

/** What other pods keep this one away from. Every pod must have had its `ownCounters`. */
export function conflictsOf(registry: Registry, shape: PodShape): Ceiling[] {
  return [
    ...lookUp(registry, registry.repelling, shape).map((counter) => ({ counter, max: 0 })),
    ...shape.hostPorts.flatMap((port) =>
      (port.ip ? [port.ip, "all"] : ["any"]).map((address) => ({
        counter: portCounter(registry, port, address),
        max: 0,
        source: port,
      })),
    ),
  ];
}

/** The counters whose terms select this pod. Every pod must have had its `rulesOf`. */
export function selectingCounters(registry: Registry, shape: PodShape): Counter[] {
  return lookUp(registry, registry.selecting, shape)
    .filter(({ countsTerminating }) => countsTerminating || !shape.isTerminating)
    .map(({ counter }) => counter);
}
