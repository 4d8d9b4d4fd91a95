import { remembered } from "../primitives/lists.ts";
import type { PodTerm } from "./constraints.ts";
import { type NodeFilter, type NodeTest, type NodeTraits, passes } from "./node-filter.ts";
import { HOSTNAME, type Labels, labelIn, meetsAll } from "./selectors.ts";
import type { PodShape } from "./shape.ts";

// Spread, affinity and host ports all come down to counting some pods on a Node, or in a domain such as a zone.

/** The domains of a label other than the hostname. */
export interface Topology {
  key: string;
  /** Which Nodes count. */
  filter: NodeFilter;
  /** How many Nodes each domain has. */
  nodes: Map<string, number>;
  /** The domains in which a machine can be bought. */
  offered: Set<string>;
}

export interface Counter {
  /** Absent if it counts by Node, and then each Node keeps its own count. */
  topology?: Topology;
  byDomain: Map<string, number>;
  total: number;
  /** On the machine that `tryOption` is filling, where a map would be too slow. Zero at any other time. */
  inTrial: number;
}

/** Values that are looked up by the labels of a pod, so that a pod is not tried against every selector. */
export type SelectorIndex<T> = Map<string, { terms: PodTerm[]; value: T }[]>;

/** What the pods of one plan share. Equal rules have one filter and one counter. */
export interface Registry {
  namespaces: Record<string, Labels>;
  filters: Map<string, NodeFilter>;
  topologies: Map<string, Topology>;
  counters: Map<string, Counter>;
  /** The counters of the pods that terms select. */
  selecting: SelectorIndex<{ counter: Counter; countsTerminating: boolean }>;
  /** The counters of the pods that have an anti-affinity term, by what the term selects. */
  repelling: SelectorIndex<Counter>;
}

export function newRegistry(namespaces: Record<string, Labels> = {}): Registry {
  return {
    namespaces,
    filters: new Map(),
    topologies: new Map(),
    counters: new Map(),
    selecting: new Map(),
    repelling: new Map(),
  };
}

export function filterOf({ filters }: Registry, test: NodeTest): NodeFilter {
  return remembered(filters, JSON.stringify(test), () => ({ id: filters.size, ...test }));
}

export function topologyOf(registry: Registry, key: string, test: NodeTest = {}): Topology | undefined {
  if (key === HOSTNAME) return undefined;
  const filter = filterOf(registry, test);
  return remembered(registry.topologies, `${filter.id} ${key}`, () => ({
    key,
    filter,
    nodes: new Map(),
    offered: new Set<string>(),
  }));
}

export const domainOf = (node: NodeTraits, { key, filter }: Topology): string | undefined =>
  passes(node, filter) ? labelIn(node.labels, key) : undefined;

export function counterOf(
  registry: Registry,
  name: string,
  topology?: Topology,
  onNew?: (counter: Counter) => void,
): Counter {
  return remembered(registry.counters, `${topology?.filter.id} ${topology?.key} ${name}`, () => {
    const counter = { topology, byDomain: new Map(), total: 0, inTrial: 0 };
    onNew?.(counter);
    return counter;
  });
}

export function isSelected({ namespaces }: Registry, terms: PodTerm[], { namespace, labels }: PodShape): boolean {
  return terms.every(
    (term) =>
      term.selector &&
      meetsAll(labels, term.selector) &&
      (term.namespaces.includes(namespace) ||
        (term.namespaceSelector &&
          meetsAll({ ...namespaces[namespace], "kubernetes.io/metadata.name": namespace }, term.namespaceSelector))),
  );
}

/** Files a value under the label, of those that its terms require, that has the fewest values so far. */
export function addToIndex<T>(index: SelectorIndex<T>, terms: PodTerm[], value: T): void {
  const crowd = (labels: string[]): number => Math.max(...labels.map((label) => index.get(label)?.length ?? 0));
  const [labels = [""]] = terms
    .flatMap(({ selector = [] }) => selector.filter(({ operator }) => operator === "In"))
    .map(({ key, values = [] }) => [...new Set(values)].map((value) => `${key}=${value}`))
    .sort((a, b) => crowd(a) - crowd(b));
  for (const label of labels) remembered(index, label, () => []).push({ terms, value });
}

export function lookUp<T>(registry: Registry, index: SelectorIndex<T>, shape: PodShape): T[] {
  const found: T[] = [];
  if (index.size === 0) return found;
  for (const label of ["", ...Object.entries(shape.labels).map(([key, value]) => `${key}=${value}`)]) {
    for (const { terms, value } of index.get(label) ?? []) if (isSelected(registry, terms, shape)) found.push(value);
  }
  return found;
}
