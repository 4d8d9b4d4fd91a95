import { describe, expect, test } from "vitest";
import { ask } from "../../../sandbox/simulation/topics/upgrades/requests.ts";
import { conditionOf, namesOf } from "../support/index.ts";
import { DEDICATED, isCordoned, simulateFleets, windowAt, withTaints } from "./support.ts";

const PAUSED = "drover.io/paused";
const tainted = ({ nodes }) => nodes.list().filter(({ spec }) => spec.taints?.some(({ key }) => key === DEDICATED.key));

describe("a NoExecute taint that is added to a template", () => {
  async function serving(spec) {
    const world = await simulateFleets({ workers: { replicas: 3, ...spec }, spare: {} }, { busy: false });
    const service = world.cluster.runWorkload({ replicas: 12, minAvailable: 10, graceSeconds: 2 });
    await world.sim.run("5s");
    const running = new Set();
    world.cluster.api.store.onChange(() => running.add(service.running().length));
    return { ...world, fewest: () => Math.min(12, ...running) };
  }

  test("reaches one Node at a time, by eviction and within the pods' budget, and replaces nothing", async () => {
    const { sim, cluster, edit, first, job, endOf, extremes, fewest } = await serving();
    const tolerant = await job(first("workers")[0], {}, { tolerations: [{ key: DEDICATED.key, operator: "Exists" }] });
    edit("workers", withTaints(DEDICATED));
    await sim.until(() => tainted(cluster).length === 3, "5m");
    await sim.run("4m");
    expect([extremes.cordoned, fewest(), endOf(tolerant)]).toEqual([1, 10, undefined]);
    expect(new Set(cluster.podEnds.map(({ how }) => how))).toEqual(new Set(["evicted"]));
    expect([namesOf(cluster.machines.list()), sim.leaks()]).toEqual([namesOf(first()), []]);
  });

  test.each([
    ["is paused", { paused: true }, { paused: false }],
    ["is outside its windows", { maintenanceWindows: windowAt(50, "5m") }, { maintenanceWindows: null }],
  ])("waits while the deployment %s", async (_, closed, open) => {
    const { sim, cluster, edit, cordons, fewest } = await serving();
    edit("workers", { ...closed, ...withTaints(DEDICATED) });
    await sim.run("2m");
    expect([tainted(cluster), cordons, fewest()]).toEqual([[], [], 12]);

    edit("workers", open);
    await sim.until(() => tainted(cluster).length === 3, "5m");
    expect(fewest()).toBe(10);
  });

  test("and taken back in mid-drain leaves the Node as it was", async () => {
    const { sim, cluster, edit, cordons } = await serving();
    cluster.workloads[0].setMinAvailable(12);
    edit("workers", withTaints(DEDICATED));
    await sim.until(() => cordons.length === 1);
    await sim.run("10s");
    edit("workers", withTaints());
    await sim.run("70s");
    expect(cluster.nodes.list().filter(isCordoned)).toEqual([]);
    await sim.run("3m");
    expect([cluster.podEnds, sim.leaks()]).toEqual([[], []]);
  });

  test("while a machine boots waits for a grant, if pods have had the time to start there", async () => {
    const { sim, cluster, edit, job } = await simulateFleets(
      { workers: { replicas: 0 } },
      { bootSeconds: 30, busy: false },
    );
    edit("workers", { replicas: 1 });
    await sim.until(() => cluster.machines.list()[0]?.spec.providerID);
    edit("workers", withTaints(DEDICATED));
    await sim.run("5s");
    const { name } = cluster.machines.list()[0].metadata;
    cluster.machines.patch(name, { metadata: { annotations: { "drover.io/paused": "true" } } });
    await sim.until(() => cluster.readyNodes().length === 1);
    await job({ status: { nodeRef: cluster.readyNodes()[0].metadata } }, {});
    await sim.run("15s");
    cluster.machines.patch(name, { metadata: { annotations: { "drover.io/paused": null } } });
    await sim.until(() => tainted(cluster).length === 1);
    expect(cluster.podEnds.map(({ how }) => how)).toEqual(["evicted"]);
  });

  test("does not hold back the edit's labels and harmless taints, even under a pause", async () => {
    const { sim, cluster, edit, first, cordons } = await serving();
    const nodeTemplate = { labels: { team: "data" }, taints: [DEDICATED, { key: "mild", effect: "NoSchedule" }] };
    edit("workers", { paused: true, template: { spec: { nodeTemplate } } });
    await sim.run("20s");
    const { metadata, spec } = cluster.nodeOf(first("workers")[0]);
    const keys = spec.taints.map(({ key }) => key).filter((key) => !key.startsWith("drover.io/"));
    expect([metadata.labels.team, keys, cordons]).toEqual(["data", ["mild"], []]);
  });
});

describe.each([
  ["age", ({ edit }) => edit("workers", { maxAge: "5m" })],
  ["a rollout", ({ sim, roll }) => sim.clock.after(300_000 - sim.elapsed(), roll)],
])("while the successor for %s boots", (_, start) => {
  async function booting(spec = {}) {
    const world = await simulateFleets({ workers: spec }, { bootSeconds: 90 });
    start(world);
    await world.sim.until(() => world.cluster.instances().length === 2);
    return world;
  }

  test("a window that closes keeps the cordon for the next window", async () => {
    const maintenanceWindows = [...windowAt(5, "1m"), ...windowAt(9, "1m")];
    const { sim, cluster, cordons, ready } = await booting({ maintenanceWindows });
    await sim.run("150s");
    expect([cluster.readyNodes().length, cordons]).toEqual([2, []]);
    expect(ready("workers").message).toMatch(/window/i);
    await sim.until(() => cordons.length > 0);
    expect(Math.floor(sim.elapsed() / 60_000)).toBe(9);
    expect(sim.ec2.instances()).toHaveLength(2);
  });

  test.each([
    ["spec.paused", ({ edit }, paused) => edit("workers", { paused })],
    [PAUSED, ({ cluster, annotate }, paused) => annotate(cluster.deployments, "workers", { [PAUSED]: `${paused}` })],
    ["a budget of 0", ({ setBudgets }, paused) => setBudgets([{ machines: paused ? 0 : 1 }])],
  ])("%s keeps the cordon until it is lifted", async (_, pause) => {
    const world = await booting();
    const { sim, cordons, gone } = world;
    pause(world, true);
    await sim.run("150s");
    expect(cordons).toEqual([]);
    pause(world, false);
    await gone(undefined, "2m");
  });
});

test("a deployment that is paused by annotation keeps a true status", async () => {
  const { sim, cluster, first, annotate } = await simulateFleets({ workers: { replicas: 3 } }, { busy: false });
  const workers = () => cluster.deployments.get("workers");
  annotate(cluster.deployments, "workers", { [PAUSED]: "true" });
  await sim.run("5s");
  cluster.hang(first()[0], { atOnce: true });
  await sim.run("20s");
  expect(workers().status).toMatchObject({
    replicas: 3,
    readyReplicas: 2,
    availableReplicas: 2,
    unavailableReplicas: 1,
  });
  expect(conditionOf(workers(), "Ready").status).toBe("False");

  cluster.recover(first()[0]);
  await sim.run("20s");
  expect(workers().status).toMatchObject({ readyReplicas: 3, availableReplicas: 3, unavailableReplicas: 0 });
});

test("an upgrade that a person asks of one Machine waits for no budget", async () => {
  const { sim, cluster, first } = await simulateFleets({ workers: {} }, { budgets: [{ machines: 0 }] });
  ask(cluster.machines, first()[0].metadata.name, "version=1.34.2");
  await sim.until(() => cluster.instances()[0].kubeletVersion === "v1.34.2", "2m");
});
