import { expect, test } from "vitest";
import { instanceTypes } from "../../../sandbox/aws/ec2/catalog.ts";
import {
  disruptionPolicy,
  machineClass,
  machineDeployment,
  machinePool,
} from "../../../sandbox/simulation/manifests.ts";
import { allRun, simulatePool } from "../provisioning/support.ts";
import { evictionsIn, moveOn, simulateWaste, startJob, typesIn } from "./support.ts";

const shrunk = ({ sim, cluster }, limit = "3m") => sim.until(() => String(typesIn(cluster)) === "c6i.large", limit);
const staysPut = async ({ sim, cluster }, duration = "3m") => {
  await sim.run(duration);
  expect([sim.ec2.instances().map(({ state }) => state), evictionsIn(cluster)]).toEqual([["running"], []]);
};

test("a machine shrinks, a single replica under a budget of one never lacks a ready pod, and the Events tell the saving", async () => {
  const world = await simulateWaste({ web: { replicas: 1, minAvailable: 1 } });
  const { sim, cluster, name, fewest } = world;
  world.begin();
  await shrunk(world);
  await sim.converge();
  expect([fewest.ready, evictionsIn(cluster).map(({ how }) => how)]).toEqual([1, ["evicted"]]);
  expect(cluster.events("ConsolidationPlanned")[0].message).toBe(
    `replacing ${name} by c6i.large saves $0.5950 an hour, and restarts 1 pod`,
  );
  expect(cluster.events("MachineRemoved")[0].message).toContain("its move saves $0.5950 an hour");
});

test("several machines merge one at a time under a budget of one, and each pod moves once", async () => {
  const { sim, cluster } = await simulatePool({ pool: { consolidation: { policy: "Never" } } });
  for (const name of ["a", "b", "c"])
    await allRun(
      sim,
      cluster.runWorkload({ name, replicas: 1, deployment: true, requests: { cpu: "1200m" }, graceSeconds: 5 }),
    );
  expect(typesIn(cluster)).toEqual(["c6i.large", "c6i.large", "c6i.large"]);
  cluster.pools.patch("general", { spec: { consolidation: { policy: "WhenCheaper", after: "0s" } } });
  let cordoned = 0;
  await sim.until(() => {
    cordoned = Math.max(cordoned, cluster.nodes.list().filter(({ spec }) => spec.unschedulable).length);
    return String(typesIn(cluster)) === "c6i.xlarge";
  }, "5m");
  expect([cordoned, evictionsIn(cluster).length]).toEqual([1, 3]);
});

test.for([
  [1, ["c6i.large", "c6i.large"]],
  [2, ["c6i.large"]],
])("a Node that can attach %i volumes takes a pod with two only if they fit", async ([count, types]) => {
  const { sim, cluster } = await simulatePool({ pool: { consolidation: { policy: "Never" } } });
  const run = async (name, cpu, pod) => {
    const workload = cluster.runWorkload({ name, replicas: 1, deployment: true, requests: { cpu }, pod });
    await allRun(sim, workload);
    return workload;
  };
  const held = await run("held", "100m", { metadata: { annotations: { "drover.io/do-not-disrupt": "true" } } });
  const filler = await run("filler", "1500m");
  const [apiVersion, driver] = ["storage.k8s.io/v1", "ebs.csi.aws.com"];
  const late = { provisioner: driver, volumeBindingMode: "WaitForFirstConsumer" };
  cluster.api.apply({ apiVersion, kind: "StorageClass", metadata: { name: "late" }, ...late });
  const name = held.running()[0].spec.nodeName;
  const drivers = [{ name: driver, allocatable: { count } }];
  cluster.api.apply({ apiVersion, kind: "CSINode", metadata: { name }, spec: { drivers } });
  const ephemeral = { volumeClaimTemplate: { spec: { storageClassName: "late" } } };
  await run("db", "500m", { spec: { volumes: ["data", "log"].map((name) => ({ name, ephemeral })) } });
  expect(typesIn(cluster)).toEqual(["c6i.large", "c6i.large"]);

  filler.scale(0);
  cluster.pools.patch("general", { spec: { consolidation: { policy: "WhenCheaper", after: "0s" } } });
  await sim.run("5m");
  expect([typesIn(cluster), evictionsIn(cluster).length]).toEqual([types, 2 - types.length]);
});

test("a machine rests after a pod has left it", async () => {
  const world = await simulateWaste({ consolidation: { after: "5m" } });
  world.begin();
  await staysPut(world);
  world.web.scale(1);
  await staysPut(world, "5m");
  await shrunk(world);
});

test.for([
  ["four times `after`", [], 8],
  ["the same, though it once kept still for longer", ["15m"], 8],
  ["as long as it has twice kept still before", ["15m", "15m"], 14],
])("a small saving waits until load has been steady for %s", async ([, pauses, minutes]) => {
  const { sim, cluster } = await simulatePool({ pool: { consolidation: { after: "2m" } } });
  const web = cluster.runWorkload({ replicas: 1, deployment: true, requests: { cpu: "500m", memory: "1Gi" } });
  const cache = cluster.runWorkload({ name: "cache", replicas: 1, deployment: true, requests: { memory: "4Gi" } });
  await allRun(sim, web);
  for (const pause of pauses) {
    await sim.run(pause);
    web.scale(3 - web.replicas());
  }
  expect(typesIn(cluster)).toEqual(["m6i.large"]);
  cache.scale(0);
  // From $0.096 to $0.085 is 11%.
  expect(await shrunk({ sim, cluster }, `${minutes + 4}m`)).toBeGreaterThan(minutes * 60_000);
});

const holdDaemon = ({ cluster, node }) =>
  cluster.pods.create({
    metadata: {
      name: "agent",
      annotations: { "drover.io/do-not-disrupt": "true" },
      ownerReferences: [{ apiVersion: "apps/v1", kind: "DaemonSet", name: "agent", uid: "agent", controller: true }],
    },
    spec: { nodeName: node, containers: [] },
  });
const annotated = (annotations) => ({ web: { pod: { metadata: { annotations } } } });

test.for([
  ["policy WhenEmpty", { consolidation: { policy: "WhenEmpty" } }],
  ["a minSaving that it cannot meet", { consolidation: { minSaving: "90%" } }],
  [
    "a held pod, whatever holdTimeout says",
    { ...annotated({ "karpenter.sh/do-not-disrupt": "true" }), pool: { template: { spec: { holdTimeout: "1s" } } } },
  ],
  ["a pod that is not safe to evict", annotated({ "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" })],
  ["a pod that tolerates a cordon", { web: { pod: { spec: { tolerations: [{ operator: "Exists" }] } } } }],
  [
    "a pod with a hostPath volume",
    { web: { pod: { spec: { volumes: [{ name: "data", hostPath: { path: "/data" } }] } } } },
  ],
  ["a DaemonSet's pod that is held", {}, holdDaemon],
  [
    "the same on a machine that is otherwise empty",
    { pool: { template: { spec: { holdTimeout: "1s" } } } },
    (world) => [holdDaemon(world), world.web.scale(0)],
  ],
  ["a pod without a controller", { web: { deployment: false } }],
  ["a pod that runs to completion", { web: { pod: { spec: { restartPolicy: "Never" } } } }],
  [
    "a budget that allows nothing, where there is no surge",
    { web: { maxUnavailable: 0, deployment: { strategy: { type: "Recreate", rollingUpdate: null } } } },
  ],
  ["a closed window", { pool: { maintenanceWindows: [{ schedule: "0 3 * * *", duration: "1h" }] } }],
  [
    "a preDrain hook",
    {},
    ({ cluster, name }) =>
      cluster.machines.patch(name, { spec: { lifecycleHooks: { preDrain: [{ name: "a", owner: "b" }] } } }),
  ],
  [
    "a held Node",
    {},
    ({ cluster, node }) =>
      cluster.nodes.patch(node, { metadata: { annotations: { "drover.io/do-not-disrupt": "true" } } }),
  ],
  [
    "a disruption budget of 0",
    {},
    ({ cluster }) => cluster.apply(disruptionPolicy({ budgets: [{ machines: 0, reasons: ["Consolidation"] }] })),
  ],
])("nothing is bought or evicted under %s", async ([, options, prepare]) => {
  const world = await simulateWaste(options);
  prepare?.(world);
  world.begin();
  await staysPut(world);
  expect(world.cluster.events("ConsolidationPlanned")).toEqual([]);
});

test.for([
  ["a window opens", { pool: { maintenanceWindows: [{ schedule: "4 0 * * *", duration: "1h" }] } }],
  ["a pod's hold runs out", annotated({ "drover.io/do-not-disrupt": "4m" })],
])("a move begins once %s, though no pod has changed", async ([, options]) => {
  const world = await simulateWaste(options);
  world.begin();
  expect(await shrunk(world, "7m")).toBeGreaterThan(180_000);
});

test("a move keeps the headroom, and nothing is bought after it", async () => {
  const world = await simulateWaste();
  const { sim, cluster } = world;
  cluster.pools.patch("general", { spec: { headroom: [{ cpu: 1, count: 2 }] } });
  world.begin();
  await sim.until(() => !cluster.machines.get(world.name), "3m");
  const launched = sim.ec2.instances().length;
  await sim.run("10m");
  const cores = cluster.nodes
    .list()
    .reduce((sum, { metadata }) => sum + Number(metadata.labels["drover.io/instance-cpu"]), 0);
  expect([cores, sim.ec2.instances().length]).toEqual([4, launched]);
});

test("a cluster in which nothing changes is not read again, until a pod does", async () => {
  const world = await simulateWaste();
  const { sim, cluster } = world;
  const job = startJob(cluster, world.node, {});
  world.begin();
  await sim.run("3m");
  const from = sim.calls.length;
  await sim.run("30m");
  const ofCore = sim.calls.slice(from).filter(({ functionName }) => functionName === "core");
  const reads = ofCore.filter(({ label }) => label.includes("/pods") && !/watch=true|spec.nodeName%3D%2C/.test(label));
  expect([reads, new Set(ofCore.map(({ invocation }) => invocation)).size]).toEqual([[], 30]);
  cluster.pods.delete(job);
  await shrunk(world);
});

test("spot prices that wobble cause no move, and one that stays low does", async () => {
  const types = ["c6i.large", "m6i.large"].map((name) => ({ ...instanceTypes.get(name), spotPrice: 0.04 }));
  const catalog = new Map(types.map((type) => [type.name, type]));
  const providerSpec = { instanceTypes: [...catalog.keys()], capacityType: "Spot" };
  const { sim, cluster } = await simulatePool({ catalog, providerSpec, sweepSeconds: 600 });
  await allRun(sim, cluster.runWorkload({ replicas: 1, deployment: true, requests: { cpu: 1 } }));
  const [own, other] = types.toSorted((a) => (a.name === typesIn(cluster)[0] ? -1 : 1));
  for (const swing of [0.2, -0.2, 0.2, -0.2, 0.2]) {
    [own.spotPrice, other.spotPrice] = [0.04 * (1 + swing), 0.04 * (1 - swing)];
    await sim.run("70m");
  }
  expect(cluster.machines.list().some(moveOn) || sim.ec2.instances().length > 1).toBe(false);
  other.spotPrice = 0.02;
  await sim.until(() => String(typesIn(cluster)) === other.name, "24h");
});

test("a deployment's machine that gets no instance keeps a move waiting for ten minutes, and no longer", async () => {
  const world = await simulateWaste();
  world.sim.ec2.limitCapacity({ type: "m5.large" }, 0);
  world.cluster.apply(
    machineClass({ providerSpec: { instanceTypes: ["m5.large"], capacityType: "OnDemand" } }, "other"),
    machineDeployment({ replicas: 1, template: { spec: { classRef: { name: "other" } } } }),
  );
  await world.sim.run("10s");
  world.begin();
  expect(await shrunk(world, "13m")).toBeGreaterThan(9 * 60_000);
});

test("headroom that another pool cannot have rules out no move", async () => {
  const world = await simulateWaste();
  world.cluster.apply(machinePool({ headroom: [{ cpu: 1, count: 1 }], limits: { machines: 0 } }, "gpu"));
  world.begin();
  expect(await shrunk(world)).toBeLessThan(180_000);
});
