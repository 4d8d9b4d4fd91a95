import { resourcesOf } from "../../../lib/api/quantity.ts";
import { SchedulingPods } from "../../../lib/kube/scheduling.ts";
import { planMachines } from "../../../lib/scheduling/plan.ts";
import { shapeOf } from "../../../lib/scheduling/shape.ts";

export const ZONE = "topology.kubernetes.io/zone";
export const HOST = "kubernetes.io/hostname";

export const meta = (name, more = {}) => ({
  name,
  uid: name,
  resourceVersion: "1",
  creationTimestamp: "2026-01-01T00:00:00Z",
  ...more,
});

export const container = (cpu, memory, more = {}) => ({ resources: { requests: { cpu, memory, ...more } } });

/** A pod labelled `app: NAME`. */
export function pod(name, { cpu = "1", memory = "1Gi", requests, metadata, status, ...spec } = {}) {
  return SchedulingPods.schema.parse({
    metadata: meta(name, { namespace: "default", labels: { app: name }, ...metadata }),
    spec: { containers: [container(cpu, memory, requests)], ...spec },
    status,
  });
}

export const pods = (count, name, options, storage) => ({ shape: shapeOf(pod(name, options), storage), count });
export const daemon = (name, options) => ({ ...shapeOf(pod(name, options)), isDaemon: true });

export function type(
  name,
  cpu,
  gib,
  price,
  { zones = ["a", "b", "c"], capacityType = "OnDemand", extra, ...more } = {},
) {
  const size = resourcesOf({ cpu, memory: `${gib}Gi`, pods: 30, ...extra });
  const offerings = zones.map((zone) => ({ zone, capacityType, price }));
  return { name, labels: { "kubernetes.io/arch": "amd64" }, capacity: size, allocatable: size, offerings, ...more };
}

export const TYPES = [type("small", 2, 4, 0.1), type("medium", 4, 8, 0.19), type("large", 8, 16, 0.37)];

export function pool(more = {}) {
  return {
    name: "general",
    weight: 0,
    requirements: [],
    labels: {},
    taints: [],
    limits: {},
    headroom: [],
    instanceTypes: TYPES,
    ...more,
  };
}

export const node = (name, zone, more = {}) => ({ name, labels: { [ZONE]: zone }, taints: [], pods: [], ...more });
export const room = (cpu, gib = 64) => resourcesOf({ cpu, memory: `${gib}Gi`, pods: 30 });

export const plan = (pending, more = {}) =>
  planMachines({ pending, nodes: [], daemonSets: [], pools: [pool()], ...more });

export const typesOf = ({ machines }) => machines.map(({ instanceTypes }) => instanceTypes[0].name).sort();
export const zonesOf = ({ machines }) => machines.map(({ zone }) => zone).sort();
export const obstacles = ({ unplaced }) =>
  unplaced.flatMap(({ pools }) => pools.map((one) => `${one.reason}: ${one.message}`));

export function perZone({ machines }, { shape }) {
  const counts = {};
  for (const { zone, pods } of machines) if (pods[shape.hash]) counts[zone] = (counts[zone] ?? 0) + pods[shape.hash];
  return counts;
}

export const term = (app, topologyKey, more = {}) => ({
  topologyKey,
  labelSelector: { matchLabels: { app } },
  ...more,
});
export const required = (kind, ...terms) => ({
  affinity: { [kind]: { requiredDuringSchedulingIgnoredDuringExecution: terms } },
});
export const spread = (app, key, more = {}) => ({
  topologySpreadConstraints: [term(app, key, { maxSkew: 1, whenUnsatisfiable: "DoNotSchedule", ...more })],
});
