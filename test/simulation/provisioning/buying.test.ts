import { describe, expect, test } from "vitest";
import { unpack } from "../../../lib/actions/offerings.ts";
import { ConfigMaps } from "../../../lib/kube/kinds.ts";
import { ResourceQuotas } from "../../../lib/kube/replicas.ts";
import { DENIAL } from "../../../sandbox/simulation/network.ts";
import { conditionOf, home, images, machineDeployment, simulate } from "../support/index.ts";
import { allRun, machinePool, podEvents, simulatePool, sizedClass, strand, typesOf } from "./support.ts";

const ONE_A_NODE = { cpu: "1200m", memory: "1Gi" };
const SMALL = { cpu: "500m", memory: "512Mi" };
const LARGE_ONLY = { instanceTypes: ["m6i.large"] };
const podCalls = (sim) => sim.calls.filter(({ label }) => label.includes("/pods"));

describe("finding pods", () => {
  test("pods are read only while a cluster has a pool", async () => {
    const { sim, cluster } = await simulate();
    cluster.apply(sizedClass());
    const web = cluster.runWorkload({ replicas: 1, requests: SMALL });
    await sim.run("70s");
    expect(podCalls(sim)).toEqual([]);

    cluster.apply(machinePool());
    expect(await sim.until(() => sim.ec2.instances().length === 1)).toBeLessThan(10_000);
    await allRun(sim, web);

    cluster.pools.delete("general");
    await sim.until(() => cluster.pools.list().length === 0);
    await sim.run("10s");
    const before = podCalls(sim).length;
    await sim.run("6m");
    expect(podCalls(sim)).toHaveLength(before);
  });

  test("with every watch event lost, the sweep finds a pod", async () => {
    const { sim, cluster } = await simulatePool();
    cluster.losesWatchEvents = true;
    strand(cluster, "web", SMALL);
    await sim.until(() => sim.ec2.instances().length === 1, "65s");
  });

  test("under RBAC that lacks a read, the pool says so until it is granted", async () => {
    const { sim, cluster } = await simulatePool();
    const refusal = { status: 403, body: JSON.stringify({ message: `cannot list daemonsets: ${DENIAL}` }) };
    const grant = sim.intercept(async (call, proceed) => (call.label.includes("daemonsets") ? refusal : proceed()));
    const condition = () => conditionOf(cluster.pools.get("general"), "Provisioning");
    strand(cluster, "web", SMALL);
    await sim.run("70s");
    expect(condition()).toMatchObject({
      status: "False",
      message: expect.stringMatching(/daemonsets.*drover manifests/),
    });

    grant();
    await sim.until(() => sim.ec2.instances().length === 1 && !condition(), "70s");
  });
});

describe("when to buy", () => {
  test("a lone pod's machine is asked for at once, and a slow boot buys no other", async () => {
    const { sim, cluster } = await simulatePool({ bootSeconds: 240 });
    const web = cluster.runWorkload({ replicas: 1, requests: SMALL });
    await sim.until(() => web.pending().length === 1);
    expect(await sim.until(() => cluster.launches.list()[0]?.status.calls)).toBeLessThan(300);
    await allRun(sim, web, "6m");
    expect(typesOf(sim)).toEqual(["c6i.large"]);
    const [{ metadata }] = cluster.machines.list();
    expect(podEvents(cluster)).toEqual([
      {
        pod: "web-1",
        reason: "MachineComing",
        message: expect.stringContaining(`Machine ${metadata.name} of the pool`),
      },
    ]);
  });

  test("a ReplicaSet is bought for whole while it is still creating its pods, and few of them get an Event", async () => {
    const { sim, cluster } = await simulatePool({ bootSeconds: 30 });
    const web = cluster.runWorkload({ replicas: 120, deployment: true, requests: SMALL, perSecond: 20 });
    await sim.run("2500ms");
    const bought = cluster.machines.list().length;
    expect(web.pending().length).toBeLessThan(60);
    await sim.run("15s");
    expect([web.pending().length, podEvents(cluster).length]).toEqual([120, 25]);
    await allRun(sim, web);
    expect(sim.ec2.instances()).toHaveLength(bought);
  });

  test("a quota bounds what is bought ahead", async () => {
    const { sim, cluster } = await simulatePool({ providerSpec: LARGE_ONLY });
    cluster.api.apply({
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { name: "team" },
      spec: { hard: { "requests.cpu": "4" } },
    });
    cluster.api.collection(ResourceQuotas, "default").patchStatus("team", { used: { "requests.cpu": "3600m" } });
    cluster.runWorkload({ replicas: 50, deployment: true, requests: ONE_A_NODE }).setQuota(3);
    await sim.run("30s");
    expect(sim.ec2.instances()).toHaveLength(3);
  });

  test("pods that keep arriving are gathered", async () => {
    const { sim, cluster } = await simulatePool({ bootSeconds: 30 });
    const jobs = cluster.runWorkload({ replicas: 24, requests: ONE_A_NODE, perSecond: 4 });
    await allRun(sim, jobs);
    expect(sim.logs.filter(({ message }) => message === "bought machines").length).toBeLessThanOrEqual(3);
    expect(typesOf(sim)).not.toHaveLength(24);
  });
});

describe("room that is coming", () => {
  test("a deployment's machines count, even before they are made", async () => {
    const { sim, cluster } = await simulatePool({ providerSpec: LARGE_ONLY, bootSeconds: 60 });
    cluster.apply(machineDeployment({ replicas: 2 }));
    await allRun(sim, cluster.runWorkload({ replicas: 3, requests: ONE_A_NODE }));
    expect([sim.ec2.instances().length, cluster.pools.get("general").status.machines]).toEqual([3, 1]);
  });

  test("those of a deployment that cannot launch do not", async () => {
    const { sim, cluster } = await simulatePool();
    sim.ec2.limitCapacity({ zone: "us-east-1c" }, 0);
    cluster.apply(machineDeployment({ replicas: 1, template: { spec: { failureDomain: "us-east-1c" } } }));
    await allRun(sim, cluster.runWorkload({ replicas: 1, requests: ONE_A_NODE }), "90s");
  });

  test("so do a warning's replacement and a rollout's successor", async () => {
    const { sim, cluster } = await simulatePool({ providerSpec: { capacityType: "Spot" }, bootSeconds: 150 });
    const web = cluster.runWorkload({ replicas: 2, deployment: true, requests: SMALL, graceSeconds: 2 });
    await allRun(sim, web, "4m");
    sim.ec2.interrupt(cluster.instances()[0].id);
    await sim.until(() => web.pending().length > 0, "3m");
    await sim.until(() => cluster.machines.list().length === 1 && web.running().length === 2, "6m");
    expect(sim.ec2.instances()).toHaveLength(2);

    cluster.classes.patch("general", { spec: { providerSpec: { image: images.second } } });
    await sim.until(() => sim.ec2.instances().length === 3);
    web.scale(4);
    await sim.until(() => web.pending().length > 0);
    await sim.run("1m");
    expect(sim.ec2.instances()).toHaveLength(3);
  });

  test("a surged pod's successor gets a machine, and its Deployment is never without a pod", async () => {
    const { sim, cluster } = await simulatePool({ bootSeconds: 90 });
    const web = cluster.runWorkload({ replicas: 1, deployment: true, requests: ONE_A_NODE, graceSeconds: 2 });
    await allRun(sim, web);
    const [{ metadata }] = cluster.machines.list();
    cluster.machines.delete(metadata.name);
    await sim.until(() => web.running().length === 0 || !cluster.machines.get(metadata.name), "5m");
    expect([web.running().length, sim.ec2.instances().length]).toEqual([1, 2]);
  });
});

describe("when a plan fails", () => {
  test("an empty offering leads to the next plan within seconds, and with none left it is tried again", async () => {
    const { sim, cluster } = await simulatePool({ providerSpec: { instanceTypes: ["c6i.large", "c6i.4xlarge"] } });
    const refill = sim.ec2.limitCapacity({ type: "c6i.large" }, 0);
    sim.ec2.limitCapacity({ type: "c6i.4xlarge" }, 1);
    strand(cluster, "web", SMALL);
    expect(await sim.until(() => sim.ec2.instances().length === 1)).toBeLessThan(15_000);

    cluster.pods.delete("web");
    await sim.until(() => cluster.readyNodes().length === 1);
    cluster.nodes.patch(cluster.nodes.list()[0].metadata.name, { spec: { unschedulable: true } });
    await sim.run("15s");
    strand(cluster, "next", ONE_A_NODE);
    await sim.until(
      () => podEvents(cluster).some(({ pod, reason }) => pod === "next" && reason === "NoPoolFits"),
      "1m",
    );
    refill();
    await sim.until(() => sim.ec2.instances().length === 2, "1m");
    expect(typesOf(sim)).toEqual(["c6i.4xlarge", "c6i.large"]);
  });

  test("a Node that is smaller than expected is bought once, and its size is remembered after it has gone", async () => {
    const { sim, cluster } = await simulatePool({ pool: { consolidation: { after: "30s" } } });
    sim.aws.setFault("small-nodes", true);
    const requests = { cpu: "500m", memory: "6700Mi" };
    await allRun(sim, cluster.runWorkload({ replicas: 1, requests }), "1m");
    await sim.until(() => cluster.machines.list().length === 1, "5m");
    await allRun(sim, cluster.runWorkload({ name: "other", replicas: 2, requests }), "1m");
    expect(typesOf(sim)).toEqual(["m6i.large", "r6i.large", "r6i.large", "r6i.large"]);
  });

  test.each(["5m", "10s"])(
    "a pod that its machines do not take is given up, if empty ones go after %s",
    async (after) => {
      const { sim, cluster } = await simulatePool({ pool: { consolidation: { after } } });
      strand(cluster, "web", SMALL);
      await sim.run("25m");
      expect(sim.ec2.instances()).toHaveLength(3);
      expect(podEvents(cluster).at(-1)).toMatchObject({
        reason: "BackedOff",
        message: expect.stringContaining("no other is bought"),
      });

      cluster.pools.patch("general", { spec: { weight: 1 } });
      await sim.until(() => sim.ec2.instances().length === 4, "10s");
    },
  );

  test("a pod is told once what rules out each pool, and gets its machine when a limit is raised", async () => {
    const { sim, cluster } = await simulatePool({ pool: { limits: { cpu: 1 } } });
    const taints = [{ key: "gpu", effect: "NoSchedule" }];
    cluster.apply(machinePool({ template: { spec: { nodeTemplate: { taints } } } }, "tainted"));
    await sim.converge();
    const web = cluster.runWorkload({ replicas: 1, requests: SMALL });
    await sim.run("3m");
    expect(podEvents(cluster)).toEqual([
      { pod: "web-1", reason: "NoPoolFits", message: expect.stringMatching(/general: .*limit.*; tainted: .*gpu/) },
    ]);
    cluster.pools.patch("general", { spec: { limits: { cpu: 2 } } });
    await allRun(sim, web, "15s");
  });
});

test("a pool buys with an inline class, and goes on with its last revision while it names one that is missing", async () => {
  const { sim, cluster } = await simulate({ bootSeconds: 5 });
  const pool = machinePool();
  pool.spec.template.spec = { class: sizedClass().spec };
  cluster.apply(pool);
  const web = cluster.runWorkload({ replicas: 1, requests: ONE_A_NODE });
  await allRun(sim, web, "90s");

  cluster.pools.patch("general", { spec: { template: { spec: { class: null, classRef: { name: "misspelt" } } } } });
  await sim.run("5s");
  web.scale(2);
  await allRun(sim, web, "20s");
  expect(conditionOf(cluster.pools.get("general"), "Stalled").status).toBe("True");
});

test("spot of one type is asked for in each zone where it costs nearly the same, and a warning's replacement only in its own", async () => {
  const { sim, cluster } = await simulatePool({ providerSpec: { ...LARGE_ONLY, capacityType: "Spot" } });
  const zonesAskedFor = () =>
    sim
      .callsTo("ec2:CreateFleet")
      .map(({ input }) => input.LaunchTemplateConfigs.flatMap(({ Overrides }) => Overrides).length);
  await allRun(sim, cluster.runWorkload({ replicas: 1, requests: SMALL }));
  const [{ id, zone }] = sim.ec2.instances();
  sim.ec2.interrupt(id);
  await sim.until(() => sim.ec2.instances().length === 2, "5s");
  expect([zonesAskedFor(), sim.ec2.instances()[1].zone]).toEqual([[2, 1], zone]);
});

test("headroom is kept free, bought again when pods take it, and let go when it is no longer asked for", async () => {
  const headroom = [{ ...ONE_A_NODE, count: 2 }];
  const { sim, cluster } = await simulatePool({
    providerSpec: LARGE_ONLY,
    pool: { headroom, consolidation: { after: "20s" } },
  });
  await sim.run("3m");
  expect([sim.ec2.instances().length, cluster.readyNodes().length]).toEqual([2, 2]);

  const web = cluster.runWorkload({ replicas: 1, requests: ONE_A_NODE });
  expect(await allRun(sim, web)).toBeLessThan(3000);
  await sim.until(() => sim.ec2.instances().length === 3, "10s");

  cluster.pools.patch("general", { spec: { headroom: null } });
  await sim.until(
    () => cluster.machines.list().some(({ metadata }) => metadata.annotations["drover.io/empty-since"]),
    "10s",
  );
  await sim.until(() => cluster.machines.list().length === 1, "5m");
  expect([sim.ec2.instances().length, web.running().length]).toEqual([3, 1]);
});

test("headroom that pods take from a Node in its first minute is bought again at once", async () => {
  const { sim, cluster } = await simulatePool({
    providerSpec: LARGE_ONLY,
    pool: { headroom: [{ ...ONE_A_NODE, count: 1 }] },
  });
  await sim.until(() => cluster.readyNodes().length === 1);
  await sim.run("15s");
  await allRun(sim, cluster.runWorkload({ replicas: 1, requests: ONE_A_NODE }));
  expect(await sim.until(() => sim.ec2.instances().length === 2)).toBeLessThan(10_000);
});

test("a machine on its way keeps its room while its class's offerings are read anew", async () => {
  const { sim, cluster } = await simulate({ bootSeconds: 40 });
  const [otherClass, otherPool] = [sizedClass(LARGE_ONLY), machinePool({ weight: 1 })];
  otherClass.metadata.name = otherPool.metadata.name = otherPool.spec.template.spec.classRef.name = "other";
  cluster.apply(sizedClass(LARGE_ONLY), machinePool({ weight: 9 }), otherClass, otherPool);
  await sim.converge();
  const requests = { cpu: "500m", memory: "1Gi" };
  cluster.runWorkload({ replicas: 1, requests });
  await sim.until(() => sim.ec2.instances().length === 1);

  sim.intercept(async ({ label }, proceed) =>
    label.endsWith("/machineclasses/general/status") ? { status: 500, body: "{}" } : proceed(),
  );
  cluster.classes.patch("general", { spec: { providerSpec: { instanceTypes: ["m6i.large", "m6i.xlarge"] } } });
  await allRun(sim, cluster.runWorkload({ name: "later", replicas: 1, requests: { ...requests, cpu: "600m" } }));
  expect(sim.ec2.instances()).toHaveLength(1);
});

test("a reservation's places are counted again as machines take and leave them", async () => {
  const { sim, cluster } = await simulate({ bootSeconds: 3 });
  const id = sim.ec2.reserve(home, { type: "m6i.xlarge", zone: "us-east-1b", count: 2 });
  const [otherClass, otherPool] = [sizedClass(), machinePool({ limits: { machines: 0 } })];
  otherClass.metadata.name = otherPool.metadata.name = otherPool.spec.template.spec.classRef.name = "other";
  cluster.apply(sizedClass(), machinePool(), otherClass, otherPool);
  const configMaps = cluster.home.collection(ConfigMaps, cluster.namespace);
  const places = () =>
    configMaps
      .list()
      .map(({ data }) =>
        unpack(data).instanceTypes.flatMap(({ offerings }) => offerings.flatMap((each) => each.reserved ?? [])),
      )
      .join("/");
  await sim.until(() => places() === "2/2");

  const workloads = [];
  for (const left of ["1/1", "/", "/"]) {
    workloads.push(cluster.runWorkload({ name: `web-${workloads.length}`, replicas: 1, requests: { cpu: "3" } }));
    await sim.until(() => sim.ec2.instances().length === workloads.length);
    await sim.until(() => places() === left, "5s");
    await allRun(sim, workloads.at(-1));
  }
  expect(sim.ec2.instances().map(({ type, reservation }) => [type, reservation])).toEqual([
    ["m6i.xlarge", id],
    ["m6i.xlarge", id],
    ["c6i.xlarge", undefined],
  ]);
  expect(sim.callsTo("ec2:CreateFleet")).toHaveLength(3);

  cluster.pools.patch("general", { spec: { limits: { machines: 0 } } });
  const { metadata } = cluster.machines.list().find(({ spec }) => spec.providerID.endsWith(sim.ec2.instances()[0].id));
  cluster.machines.delete(metadata.name);
  await sim.until(() => !cluster.machines.get(metadata.name));
  await sim.until(() => places() === "1/1", "5s");
});
