import { describe, expect, test } from "vitest";
import { simulateWorkers } from "../support/index.ts";

const ofReplicaSet = {
  ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "web", uid: "web", controller: true }],
};

describe("a drain", () => {
  async function tiered({ minAvailable, criticalGrace = 30, drainTimeout } = {}) {
    const world = await simulateWorkers({ deployment: { replicas: 1, template: { spec: { drainTimeout } } } });
    const { sim, cluster } = world;
    const critical = (name, priorityClassName) =>
      cluster.runWorkload({ name, replicas: 1, graceSeconds: criticalGrace, pod: { spec: { priorityClassName } } });
    critical("mounter", "system-node-critical");
    critical("dns", "system-cluster-critical");
    cluster.runWorkload({ replicas: 1, minAvailable, graceSeconds: 20 });
    await sim.run("30s");
    return world;
  }
  /** Each pod in the order of being asked to leave, and whether the one before it had stopped by then. */
  function orderIn({ podEnds }) {
    const ends = podEnds.toSorted((a, b) => a.askedAt - b.askedAt);
    return ends.map(({ pod, askedAt }, i) => [pod, i === 0 || askedAt >= ends[i - 1].at - 1000]);
  }
  const inTiers = ["web-1", "dns-1", "mounter-1"].map((pod) => [pod, true]);

  test.each([
    ["that nothing holds up", {}],
    ["that times out", { minAvailable: 1, drainTimeout: "1m" }],
  ])("%s takes critical pods last, each tier once the one before has stopped", async (_, options) => {
    const { sim, cluster } = await tiered(options);
    cluster.machines.delete(cluster.machines.list()[0].metadata.name);
    await sim.until(() => cluster.podEnds.length === 3, "5m");
    expect(orderIn(cluster)).toEqual(inTiers);
    expect(cluster.podEnds.map(({ hadGrace }) => hadGrace)).toEqual([true, true, true]);
  });

  test("under a warning and a budget fits every tier's grace period before the deadline", async () => {
    const { sim, cluster } = await tiered({ minAvailable: 1 });
    sim.ec2.interrupt(cluster.instances()[0].id);
    await sim.run("125s");
    expect(orderIn(cluster)).toEqual(inTiers);
    expect(cluster.podEnds.map(({ how, hadGrace }) => [how, hadGrace])).toEqual([
      ["deleted", true],
      ["evicted", true],
      ["evicted", true],
    ]);
  });

  test("under a warning gives each pod its grace period though every eviction hangs", async () => {
    const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1 } });
    const graces = [70, 55, 48, 37, 30];
    for (const graceSeconds of graces) cluster.runWorkload({ name: `app${graceSeconds}`, replicas: 1, graceSeconds });
    await sim.run("5s");
    sim.intercept(({ label }, proceed) => (label.endsWith("/eviction") ? new Promise(() => {}) : proceed()));
    sim.ec2.interrupt(cluster.instances()[0].id);
    await sim.run("121s");
    expect(cluster.podEnds).toMatchObject(graces.map(() => ({ how: "deleted", hadGrace: true })));
  });

  test("under a warning does not let a critical pod's long grace period put it first", async () => {
    const { sim, cluster } = await tiered({ minAvailable: 1, criticalGrace: 600 });
    const deadline = sim.now() + 120_000;
    sim.ec2.interrupt(cluster.instances()[0].id);
    await sim.run("125s");
    const [web, dns, mounter] = inTiers.map(([name]) => cluster.podEnds.find(({ pod }) => pod === name));
    expect(web.hadGrace).toBe(true);
    expect(dns.askedAt).toBeGreaterThanOrEqual(web.at - 1000);
    expect(mounter.askedAt - dns.askedAt).toBeGreaterThan(28_000);
    expect(deadline - mounter.askedAt).toBeGreaterThan(30_000);
  });
});

describe("a scale-down", () => {
  function place(cluster, machine, count, metadata = ofReplicaSet) {
    const nodeName = machine.status.nodeRef.name;
    for (let i = 0; i < count; i++)
      cluster.pods.create({ metadata: { generateName: "pod-", ...metadata }, spec: { nodeName, containers: [] } });
  }
  const byZone = ({ machines }) =>
    ["a", "b", "c"].map((zone) =>
      machines.list().filter(({ metadata }) => metadata.labels["topology.kubernetes.io/zone"].endsWith(zone)),
    );
  async function scaleToThree({ sim, cluster }) {
    await sim.run("10s");
    cluster.deployments.patch("workers", { spec: { replicas: 3 } });
    await sim.converge();
    expect(byZone(cluster).map(({ length }) => length)).toEqual([1, 1, 1]);
    return cluster.podEnds.length;
  }

  test.each([0, 1])("from 6 to 3 takes the three empty Nodes, and evicts nothing (%i)", async (busy) => {
    const world = await simulateWorkers({ deployment: { replicas: 6 } });
    for (const pair of byZone(world.cluster)) place(world.cluster, pair[busy], 3);
    expect(await scaleToThree(world)).toBe(0);
  });

  test("keeps the zones even, and spares a pod that is held or that nothing would recreate", async () => {
    const world = await simulateWorkers({ deployment: { replicas: 6 } });
    const { cluster } = world;
    const [, b, c] = byZone(cluster);
    place(cluster, b[0], 1, { ...ofReplicaSet, annotations: { "karpenter.sh/do-not-disrupt": "true" } });
    place(cluster, b[1], 4);
    place(cluster, c[0], 5);
    place(cluster, c[1], 1, {});
    expect(await scaleToThree(world)).toBe(9);
  });

  test("goes ahead when the pods cannot be read", async () => {
    const world = await simulateWorkers({ deployment: { replicas: 6 } });
    world.sim.intercept(({ label, invocation }, proceed) =>
      invocation.functionName === "core" && label.includes("/pods") ? new Promise(() => {}) : proceed(),
    );
    expect(await scaleToThree(world)).toBe(0);
  });
});
