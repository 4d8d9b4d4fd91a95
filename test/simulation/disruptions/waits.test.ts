import { expect, test } from "vitest";
import { disruptionPolicy } from "../../../sandbox/simulation/manifests.ts";
import { simulateControlPlane } from "../control-plane/support.ts";
import { conditionOf, images } from "../support/index.ts";
import {
  DEDICATED,
  rolling,
  SURGELESS,
  simulateFleets,
  windowAt,
  withTaints,
  withTemplate,
  zoneOf,
} from "./support.ts";

test("a spot warning of the machine in line leaves no zone empty after the rollout", async () => {
  const world = await simulateFleets({ workers: { replicas: 3 } }, { bootSeconds: 30 });
  const { sim, cluster, roll, usable } = world;
  roll();
  await sim.until(() => cluster.instances().length === 4);
  sim.ec2.interrupt(cluster.instanceOf(world.inLine()).id);
  await sim.run("10s");
  await sim.converge();
  expect(new Set(usable().map(zoneOf)).size).toBe(3);
});

test("a rollout that a policy freezes does not stop advice", async () => {
  const world = await simulateFleets(
    { workers: { replicas: 3 } },
    { budgets: [{ machines: 0, reasons: ["Rollout"] }] },
  );
  const { sim, cluster, roll, first, stays } = world;
  roll();
  await sim.run("30s");
  sim.ec2.retire(cluster.instanceOf(first()[0]).id);
  await sim.run("10m");
  expect(stays(first()[0])).toBe(false);
});

test("a retirement within the hour waits for no budget, though a rollout has its successor", async () => {
  const hooked = withTemplate({ lifecycleHooks: { preDrain: [{ name: "backup", owner: "operator" }] } });
  const world = await simulateFleets({ stuck: hooked, workers: {} });
  const { sim, cluster, first, restart, stays } = world;
  cluster.machines.delete(first("stuck")[0].metadata.name);
  await sim.run("20s");
  restart("workers");
  await sim.run("1m");
  sim.ec2.retire(cluster.instanceOf(first("workers")[0]).id, { inSeconds: 900 });
  await sim.run("12m");
  expect(stays(first("workers")[0])).toBe(false);
});

test("a slow drain in a surge-less rollout does not let its empty place go uncounted", async () => {
  const fleets = { slow: { ...SURGELESS, progressDeadlineSeconds: 120 }, other: {} };
  const world = await simulateFleets(fleets, { budgets: [{ machines: 1 }], bootSeconds: 60, busy: false });
  const { sim, cluster, first, job, restart, stays, usable } = world;
  await job(first("slow")[0], {}, { terminationGracePeriodSeconds: 200 });
  cluster.machines.patch(first("slow")[0].metadata.name, {
    spec: { lifecycleHooks: { preTerminate: [{ name: "a", owner: "b" }] } },
  });
  restart("slow");
  await sim.until(() => !stays(first("slow")[0]));
  restart("other");
  await sim.run("4m");
  cluster.machines.patch(first("slow")[0].metadata.name, { spec: { lifecycleHooks: null } });
  await sim.until(() => !stays(first("other")[0]));
  expect(usable().filter((node) => node.metadata.labels["drover.io/deployment"] === "slow")).toHaveLength(1);
});

test.each(["budget", "hold"])("a rollout that has waited for a %s is never Stalled", async (kind) => {
  const budgets = [{ machines: kind === "budget" ? 0 : 1 }];
  const world = await simulateFleets(
    { workers: { replicas: 2, progressDeadlineSeconds: 120 } },
    { budgets, bootSeconds: 30 },
  );
  const { sim, cluster, roll, first, job, setBudgets, gone } = world;
  const stalls = new Set();
  cluster.api.store.onChange(() => {
    const stalled = conditionOf(cluster.deployments.get("workers"), "Stalled");
    if (stalled?.status === "True") stalls.add(stalled.message);
  });
  const name = kind === "hold" && (await job(first()[0]));
  roll();
  await sim.run("6m");
  if (name) cluster.pods.patchStatus(name, { phase: "Succeeded" });
  setBudgets([{ machines: 1 }]);
  await gone();
  expect([...stalls]).toEqual([]);
});

test("a deployment whose zone has no capacity does not starve one in another zone", async () => {
  const pinned = (zone) => ({
    ...SURGELESS,
    ...withTemplate({ failureDomain: `us-east-1${zone}`, drainTimeout: "1m" }),
  });
  const world = await simulateFleets({ a: pinned("a"), b: pinned("b") }, { sweepSeconds: 100 });
  const { sim, first, restart, stays } = world;
  sim.ec2.limitCapacity({ zone: "us-east-1a" }, 0);
  restart("a");
  await sim.until(() => !stays(first("a")[0]));
  restart("b");
  await sim.run("70m");
  expect(stays(first("b")[0])).toBe(false);
});

test.each([
  ["a pause", { paused: true }, /pause/i],
  ["a window", { maintenanceWindows: windowAt(50, "5m") }, /window/i],
])("a NoExecute taint that waits for %s shows in the status", async (_, closed, named) => {
  const { sim, cluster, edit } = await simulateFleets({ workers: { replicas: 2 } });
  edit("workers", { ...closed, ...withTaints(DEDICATED) });
  await sim.run("2m");
  const { conditions } = cluster.deployments.get("workers").status;
  expect(conditions.map(({ type, status, message }) => `${type}=${status} ${message}`).join("\n")).toMatch(named);
});

test("a control-plane pair that waits for a budget does not stop another member's retirement", async () => {
  const { sim, cluster, hosts, setImage } = await simulateControlPlane();
  setImage(images.second);
  await sim.until(() => cluster.instances().length === 4);
  cluster.apply(disruptionPolicy({ budgets: [{ machines: 0, reasons: ["Rollout"] }] }));
  await sim.run("4m");
  const machine = cluster.machines
    .list()
    .find((m) => !m.status.disruption && hosts.some(({ id }) => m.spec.providerID.endsWith(id)));
  sim.ec2.retire(cluster.instanceOf(machine).id, { inSeconds: 900 });
  await sim.run("13m");
  expect(cluster.machines.get(machine.metadata.name)).toBeUndefined();
});

test("a retirement within the hour of a successor that waits for a window is acted on", async () => {
  const world = await simulateFleets({ workers: { replicas: 1 } }, { bootSeconds: 30 });
  const { sim, cluster, edit, first, stays } = world;
  await sim.run("5m");
  edit("workers", { maxAge: "5m" });
  await sim.until(() => cluster.instances().length === 2);
  edit("workers", { maintenanceWindows: windowAt(55, "1m") });
  await sim.run("1m");
  const successor = cluster.machines.list().find((m) => m.metadata.name !== first()[0].metadata.name);
  sim.ec2.retire(cluster.instanceOf(successor).id, { inSeconds: 600 });
  await sim.run("8m");
  expect(stays(successor)).toBe(false);
});

test("a small deployment does not wait for a wide one's whole rollout", async () => {
  const world = await simulateFleets(
    { large: { replicas: 8, ...rolling("100%", 0) }, small: {} },
    { budgets: [{ machines: 1 }] },
  );
  const { sim, restart, cordons } = world;
  restart("large");
  await sim.until(() => cordons.length === 1);
  restart("small");
  await sim.until(() => cordons.length === 9);
  expect(cordons.findIndex(({ metadata }) => metadata.name.startsWith("small"))).toBeLessThan(5);
});

test.each([
  ["spec.paused", ({ edit }) => edit("a", { paused: true })],
  ["its annotation", ({ annotate, cluster }) => annotate(cluster.deployments, "a", { "drover.io/paused": "true" })],
])("a rollout's empty place still counts when the deployment is paused by %s", async (_, pause) => {
  const world = await simulateFleets({ a: SURGELESS, b: SURGELESS }, { bootSeconds: 60 });
  const { sim, first, restart, gone, stays, extremes } = world;
  restart("a");
  await sim.until(() => !stays(first("a")[0]));
  restart("b");
  pause(world);
  await gone(first("a"));
  await sim.run("50s");
  expect([stays(first("b")[0]), extremes.usable]).toEqual([true, 1]);
});

test("a machine that a rollout meant to drop before it joined is not dropped once it serves", async () => {
  const world = await simulateFleets({ workers: {} }, { bootSeconds: 30, budgets: [{ machines: 0 }] });
  const { sim, cluster, edit, roll, annotate, first, stays, usable } = world;
  edit("workers", { replicas: 2 });
  await sim.until(() => cluster.machines.list().filter(({ spec }) => spec.providerID).length === 2);
  const [set] = cluster.sets.list();
  const joining = cluster.machines.list().find(({ metadata }) => metadata.name !== first()[0].metadata.name);
  annotate(cluster.sets, set.metadata.name, { "drover.io/paused": "true" });
  cluster.machines.delete(first()[0].metadata.name);
  roll();
  await sim.until(() => cluster.sets.get(set.metadata.name).spec.replicas === 0);
  annotate(cluster.deployments, "workers", { "drover.io/paused": "true" });
  await sim.until(() => usable().some((node) => node.spec.providerID === joining.spec.providerID));
  await sim.run("5s");
  annotate(cluster.sets, set.metadata.name, { "drover.io/paused": null });
  annotate(cluster.deployments, "workers", { "drover.io/paused": null });
  await sim.run("1m");
  expect(stays(joining)).toBe(true);
});

test("an old set that is slow to remove a dead machine does not replace it in a place that the rollout has freed", async () => {
  const workers = { replicas: 3, ...rolling(2, 0) };
  const { sim, cluster, first, roll, gone } = await simulateFleets({ workers }, { budgets: [{ machines: 3 }] });
  const [{ metadata }] = cluster.sets.list();
  const refuse = (path, text) =>
    sim.intercept(async ({ label, request }, proceed) =>
      label.startsWith("PATCH") && label.endsWith(path) && text.test(request.body)
        ? { status: 500, body: "{}" }
        : proceed(),
    );
  const resumeSet = refuse(`/${metadata.name}/status`, /"leaving"/);
  const resumeDeployment = refuse(`/${metadata.name}`, /"replicas":[01]/);
  sim.ec2.terminate(cluster.instanceOf(first()[0]).id);
  await sim.run("2s");
  roll();
  await sim.run("1m");
  resumeSet();
  await gone([first()[0]]);
  resumeDeployment();
  expect(await gone()).toBeLessThan(40_000);
  await sim.converge();
  expect(sim.ec2.instances().length).toBe(6);
});
