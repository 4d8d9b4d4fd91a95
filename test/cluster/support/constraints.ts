import { createDice } from "../../../sandbox/simulation/random.ts";
import { container, HOST, pool, required, spread, term, type, ZONE } from "../../unit/scheduling/support.ts";

export const DRIVER = "disks.example.com";
const ARCH = "kubernetes.io/arch";
const GPU = "example.com/gpu";
const ZONES = ["a", "b", "c"];

export const CLUSTER_OBJECTS = [
  { apiVersion: "v1", kind: "Namespace", metadata: { name: "other", labels: { team: "other" } } },
  { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default", namespace: "other" } },
  {
    apiVersion: "node.k8s.io/v1",
    kind: "RuntimeClass",
    metadata: { name: "boxed" },
    handler: "boxed",
    overhead: { podFixed: { cpu: "700m", memory: "1Gi" } },
  },
  {
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    metadata: { name: "late" },
    provisioner: DRIVER,
    volumeBindingMode: "WaitForFirstConsumer",
    allowedTopologies: [{ matchLabelExpressions: [{ key: ZONE, values: ["b", "c"] }] }],
  },
];

const nodeAffinity = (...terms) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: terms.map(([key, operator, ...values]) => ({
          matchExpressions: [{ key, operator, values }],
        })),
      },
    },
  },
});
const withPort = (port) => ({
  containers: [{ ...container("100m", "64Mi"), ports: [{ containerPort: 80, ...port }] }],
});
const tolerant = { tolerations: [{ key: "accelerator", operator: "Exists" }] };

/** Each gives part of a pod's spec. `claims` has the zone of each volume, or `late` for one that is made on demand. */
const KINDS = {
  plain: () => ({}),
  init: (dice) => ({ initContainers: [container(dice.pick(["3", "7", "9"]), "1Gi")] }),
  sidecar: () => ({
    initContainers: [{ ...container("1", "1Gi"), restartPolicy: "Always" }, container("2500m", "1Gi")],
  }),
  overhead: () => ({ runtimeClassName: "boxed" }),
  "pod-level": (dice) => ({ resources: { requests: { cpu: dice.pick(["3", "5"]), memory: "5Gi" } } }),
  gpu: (dice) => ({ ...tolerant, containers: [{ resources: { limits: { [GPU]: dice.pick([1, 1, 2, 3]) } } }] }),
  "gpu-untolerated": () => ({ containers: [{ resources: { limits: { [GPU]: 1 } } }] }),
  disk: (dice) => ({
    containers: [container("100m", "64Mi", { "ephemeral-storage": dice.pick(["6Gi", "11Gi", "50Gi"]) })],
  }),
  slots: () => ({ containers: [{}], replicas: 7 }),
  selector: (dice) => ({
    nodeSelector: dice.pick([
      { [ARCH]: "arm64" },
      { [ZONE]: "c" },
      { [ZONE]: "z" },
      { "drover.io/capacity-type": "OnDemand" },
    ]),
  }),
  "node-affinity": (dice) =>
    dice.pick([
      nodeAffinity([ZONE, "NotIn", "a", "b"]),
      nodeAffinity(["cores", "Gt", "4"]),
      nodeAffinity(["cores", "Lt", "2"], [ARCH, "In", "arm64"]),
      nodeAffinity(["nothing", "Exists"]),
      nodeAffinity(["cores", "DoesNotExist"]),
    ]),
  taint: () => ({ ...tolerant, nodeSelector: { pool: "accelerated" } }),
  port: (dice) => withPort(dice.pick([{ hostPort: 8080 }, { hostPort: 8080, hostIP: "10.0.0.1" }])),
  "daemon-port": (dice) => withPort({ hostPort: 9100, protocol: dice.pick(["TCP", "UDP"]) }),
  apart: (dice, self) => required("podAntiAffinity", term(self, dice.pick([HOST, ZONE]))),
  avoids: (dice, _, other) =>
    required("podAntiAffinity", term(dice.pick([other, other, "agent"]), dice.pick([HOST, ZONE]))),
  together: (dice, self) => required("podAffinity", term(self, dice.pick([HOST, ZONE]))),
  follows: (dice, _, other) =>
    required("podAffinity", term(dice.pick([other, other, "agent", "nobody"]), dice.pick([HOST, ZONE]))),
  namespaces: (dice, _, other) => ({
    namespace: "other",
    ...required(
      dice.pick(["podAffinity", "podAntiAffinity"]),
      term(other, ZONE, dice.pick([{}, { namespaces: ["default"] }, { namespaceSelector: {} }])),
    ),
  }),
  "zone-spread": (dice, self) => ({
    ...spread(self, ZONE, dice.pick([{}, { maxSkew: 2 }, { minDomains: 4 }, { nodeTaintsPolicy: "Honor" }])),
    replicas: 5,
  }),
  "narrow-spread": (dice, self) => ({
    ...spread(self, ZONE, { nodeAffinityPolicy: dice.pick(["Honor", "Ignore"]) }),
    ...nodeAffinity([ZONE, "In", "a", "b"]),
  }),
  "other-spread": (dice, self, other) =>
    spread(dice.pick([self, other]), dice.pick([HOST, HOST, ARCH, "drover.io/capacity-type", "rack"])),
  volume: (dice) => ({ claims: [dice.pick([...ZONES, "z"])] }),
  attachments: (dice) => ({ claims: Array(dice.pick([2, 2, 4])).fill("b"), containers: [{}] }),
  "late-volume": () => ({ claims: ["late"], replicas: 2 }),
  preferences: (dice, self) => ({
    ...spread(self, "rack", { whenUnsatisfiable: "ScheduleAnyway" }),
    affinity: {
      nodeAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [
          {
            weight: 9,
            preference: { matchExpressions: [{ key: ZONE, operator: "In", values: [dice.pick(["b", "z"])] }] },
          },
        ],
      },
      podAntiAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 5, podAffinityTerm: term(self, ZONE) }],
      },
    },
  }),
};

/** Two seeds in a row have every kind between them. */
const APPS = Math.ceil(Object.keys(KINDS).length / 2);

export function podOf(name, app, { namespace = "default", containers, initContainers = [], ...spec }) {
  const named = (prefix) => (one, i) => ({ name: `${prefix}-${i}`, image: "pause", ...one });
  return {
    metadata: { name, namespace, labels: { app } },
    spec: {
      terminationGracePeriodSeconds: 0,
      containers: containers.map(named("main")),
      initContainers: initContainers.map(named("init")),
      ...spec,
    },
  };
}

function poolsOf(dice) {
  const sized = (name, cores, gib, price, arch, extra) => {
    const made = type(name, cores, gib, price, {
      extra: { pods: 2 + 2 * cores, "ephemeral-storage": "20Gi", ...extra },
    });
    const spot = ZONES.map((zone) => ({ zone, capacityType: "Spot", price: price * (0.3 + dice.next() / 10) }));
    return {
      ...made,
      labels: { [ARCH]: arch, cores: `${cores}` },
      volumeLimits: { [DRIVER]: 3 },
      offerings: [...made.offerings, ...spot],
    };
  };
  const general = [2, 4, 8].flatMap((cores) =>
    ["amd64", "arm64"].map((arch) => sized(`${arch}-${cores}`, cores, 2 * cores, cores / 20, arch)),
  );
  return [
    pool({
      instanceTypes: general,
      requirements: dice.chance(0.25) ? [{ key: ZONE, operator: "NotIn", values: ["a"] }] : [],
    }),
    pool({
      name: "accelerated",
      weight: dice.pick([0, 1]),
      labels: { pool: "accelerated" },
      taints: [{ key: "accelerator", effect: "NoSchedule" }],
      requirements: [{ key: "drover.io/capacity-type", operator: "In", values: ["OnDemand"] }],
      instanceTypes: [sized("gpu-4", 4, 8, 1, "amd64", { [GPU]: 1 }), sized("gpu-8", 8, 16, 2, "amd64", { [GPU]: 2 })],
    }),
  ];
}

export function scenarioOf(seed) {
  const dice = createDice(seed, "constraints");
  const shuffle = createDice(Math.ceil(seed / 2), "kinds");
  const all = Object.keys(KINDS)
    .map((kind) => [shuffle.next(), kind])
    .sort(([a], [b]) => a - b)
    .map(([, kind]) => kind);
  const kinds = seed % 2 ? all.slice(0, APPS) : all.slice(-APPS);
  const claims = [];
  const pods = kinds.flatMap((kind) => {
    const size = container(dice.pick(["100m", "500m", "1", "1900m"]), dice.pick(["128Mi", "1Gi", "3Gi"]));
    const other = dice.pick(kinds.filter((one) => one !== kind));
    const second = dice.chance(0.3) ? KINDS[dice.pick(["selector", "port", "apart", "zone-spread"])](dice, kind) : {};
    const {
      replicas = dice.between(1, 4),
      claims: zones = [],
      ...spec
    } = { containers: [size], ...second, ...KINDS[kind](dice, kind, other) };
    return Array.from({ length: replicas }, (_, i) => {
      const name = `${kind}-${seed}-${i}`;
      const own = zones.map((zone, j) => ({ name: `${name}-${j}`, zone }));
      claims.push(...own);
      return podOf(name, kind, {
        ...spec,
        volumes: own.map((claim) => ({ name: claim.name, persistentVolumeClaim: { claimName: claim.name } })),
      });
    });
  });
  const agent = {
    ...withPort({ hostPort: 9100 }),
    tolerations: [{ operator: "Exists" }],
    nodeSelector: dice.pick([{}, { [ARCH]: "amd64" }]),
  };
  return { pools: poolsOf(dice), pods, claims, agent };
}
