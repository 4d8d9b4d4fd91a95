import { expect, test } from "vitest";
import { deleteInForeground } from "../../../sandbox/simulation/foreground.ts";
import { alike, HELD, isCordoned, rolling, SURGELESS, simulateFleets, withTemplate, zoneOf } from "./support.ts";

test.each(["drover.io/do-not-disrupt", "drover.io/paused"])(
  "%s on the machine in line leaves no zone empty",
  async (key) => {
    const world = await simulateFleets({ workers: { replicas: 3 } }, { bootSeconds: 30 });
    const { sim, cluster, roll, usable, annotate } = world;
    roll();
    await sim.until(() => cluster.instances().length === 4);
    annotate(cluster.machines, world.inLine().metadata.name, { [key]: "true" });
    await sim.run("8m");
    expect(new Set(usable().map(zoneOf)).size).toBe(3);
  },
);

test.each(["pod", "node"])("a rollout that waits for a held %s does not stop the others' advice", async (kind) => {
  const world = await simulateFleets({ workers: { replicas: 3 } });
  const { sim, cluster, roll, first, job, gone, annotate, stays } = world;
  const [held, ...others] = first();
  if (kind === "pod") await job(held);
  else annotate(cluster.nodes, held.status.nodeRef.name, HELD);
  roll();
  await gone(others);
  await sim.run("1m");
  const fresh = cluster.machines.list().find((each) => each.metadata.name !== held.metadata.name);
  sim.ec2.retire(cluster.instanceOf(fresh).id);
  await sim.run("10m");
  expect(stays(fresh)).toBe(false);
});

test("an aged machine that is annotated once it has a successor does not stop another's retirement", async () => {
  const world = await simulateFleets({ workers: { replicas: 3 } }, { bootSeconds: 30 });
  const { sim, cluster, edit, first, stays } = world;
  await sim.run("2m");
  edit("workers", { maxAge: "2m" });
  await sim.until(() => cluster.instances().length === 4);
  const other = first().find((each) => each.metadata.name !== world.inLine().metadata.name);
  world.annotate(cluster.machines, world.inLine().metadata.name, HELD);
  await sim.run("1m");
  sim.ec2.retire(cluster.instanceOf(other).id);
  await sim.run("10m");
  expect(stays(other)).toBe(false);
});

test.each([
  ["a scale-down during age", {}, ({ edit }) => edit("workers", { maxAge: "4m" }), { replicas: 2, maxAge: "4m" }],
  ["a scale-down during a surge-less rollout", SURGELESS, ({ roll }) => roll(), { replicas: 2 }],
  ["a switch to OnDelete", {}, ({ roll }) => roll(), { strategy: { type: "OnDelete", rollingUpdate: null } }],
])("%s spares the held job while other Nodes are empty", async (_, spec, start, change) => {
  const template = withTemplate({ failureDomain: "us-east-1a" });
  const world = await simulateFleets({ workers: { replicas: 3, ...template, ...spec } }, { busy: false });
  const { sim, cluster, first, job, edit, endOf } = world;
  const name = await job(first()[0]);
  start(world);
  await sim.until(() => isCordoned(cluster.nodeOf(first()[0])));
  await sim.run("30s");
  edit("workers", change);
  await sim.run("1m");
  expect(endOf(name)).toBeUndefined();
});

test("pausing, and annotating a held Machine, deletes nothing", async () => {
  const world = await simulateFleets({ workers: { replicas: 2 } }, { busy: false });
  const { sim, cluster, first, job, edit, roll, annotate, stays } = world;
  for (const each of first()) await job(each);
  roll();
  await sim.until(() => first().every((each) => isCordoned(cluster.nodeOf(each))));
  edit("workers", { paused: true });
  await sim.run("20s");
  for (const each of first()) annotate(cluster.machines, each.metadata.name, HELD);
  await sim.run("2m");
  expect(first().map(stays)).toEqual([true, true]);
});

test.each([
  ["a surge-less rollout", ({ roll }) => roll()],
  ["an upgrade", ({ upgrade }) => upgrade("workers")],
])("a job that lands on the machine in line for %s stalls no other", async (_, start) => {
  const world = await simulateFleets({ workers: { replicas: 4, ...SURGELESS } });
  const { sim, job, cordons } = world;
  start(world);
  await sim.until(() => cordons.length === 1 && world.inLine());
  await job(world.inLine());
  await sim.run("10m");
  expect(cordons.length).toBe(4);
});

test("of four surge-less deployments, the one with a held job goes last", async () => {
  const world = await simulateFleets(alike("abcd", SURGELESS));
  const { sim, first, job, roll, stays, extremes } = world;
  await job(first("a")[0]);
  roll();
  await sim.run("10m");
  const early = first().filter(stays).length;
  await sim.run("20m");
  expect({ early, usable: extremes.usable }).toEqual({ early: 1, usable: 3 });
});

test("a scale-down in mid-rollout takes an empty Node, not the annotated one", async () => {
  const world = await simulateFleets(
    { workers: { replicas: 4, ...withTemplate({ failureDomain: "us-east-1a" }) } },
    { busy: false },
  );
  const { sim, cluster, first, job, edit, roll, endOf } = world;
  const name = await job(first()[0]);
  cluster.nodes.patch(first()[0].status.nodeRef.name, { metadata: { annotations: HELD } });
  roll();
  await world.gone(first().slice(1));
  await sim.run("30s");
  edit("workers", { replicas: 3 });
  await sim.run("1m");
  expect(endOf(name)).toBeUndefined();
});

test("Recreate with a held Node does not take the others down for ever", async () => {
  const world = await simulateFleets({ workers: { replicas: 3, strategy: { type: "Recreate" } } });
  const { sim, cluster, first, roll, annotate, usable } = world;
  annotate(cluster.nodes, first()[0].status.nodeRef.name, HELD);
  roll();
  await sim.run("10m");
  expect(usable().length).toBe(3);
});

test("a rollout that waits for a paused Machine names it", async () => {
  const world = await simulateFleets({ workers: { replicas: 2 } });
  const { sim, cluster, first, roll, annotate, ready } = world;
  annotate(cluster.machines, first()[0].metadata.name, { "drover.io/paused": "true" });
  roll();
  await sim.run("4m");
  expect(ready("workers").message).toContain(first()[0].metadata.name);
});

test("a rollout's machine that is cordoned by hand and held by annotation stalls no other", async () => {
  const world = await simulateFleets(
    { workers: { replicas: 3, ...withTemplate({ drainTimeout: "1m" }) } },
    { sweepSeconds: 100 },
  );
  const { sim, cluster, first, roll, stays } = world;
  const [kept, ...others] = first();
  cluster.nodes.patch(kept.status.nodeRef.name, { metadata: { annotations: HELD }, spec: { unschedulable: true } });
  await sim.run("5s");
  roll();
  await sim.run("40m");
  expect(others.map(stays)).toEqual([false, false]);
});

test("a Node that is retained while it waits for a hold is left without Drover's cordon and taint", async () => {
  const { sim, cluster, first, job, roll, edit, gone } = await simulateFleets({ workers: {} }, { busy: false });
  await job(first()[0]);
  roll();
  await sim.until(() => isCordoned(cluster.nodeOf(first()[0])));
  edit("workers", { deletionPolicy: "Retain" });
  deleteInForeground(cluster, "workers");
  await gone();
  await sim.run("2s");
  const { unschedulable, taints = [] } = cluster.nodeOf(first()[0]).spec;
  expect([unschedulable, taints]).toEqual([undefined, []]);
});

test.each([
  ["repaired", ({ cluster }, machine) => cluster.hang(machine.status.nodeRef.name)],
  ["warned", ({ sim, cluster }, machine) => sim.ec2.interrupt(cluster.instanceOf(machine).id)],
])("a held machine that is %s gets no second successor", async (_, lose) => {
  const world = await simulateFleets({ workers: withTemplate({ healthTimeout: "20s" }) }, { busy: false });
  const { sim, cluster, first, job, roll, stays } = world;
  await job(first()[0]);
  roll();
  await sim.until(() => isCordoned(cluster.nodeOf(first()[0])));
  lose(world, first()[0]);
  await sim.until(() => !stays(first()[0]));
  await sim.converge();
  expect(sim.ec2.instances()).toHaveLength(2);
});

test("a machine that a rollout has dropped, and that joins while the rollout is held, is not scaled away", async () => {
  const { sim, cluster, edit, roll, stays } = await simulateFleets({ workers: { replicas: 0 } }, { bootSeconds: 20 });
  edit("workers", { replicas: 1 });
  await sim.until(() => cluster.machines.list()[0]?.spec.providerID);
  const [[dropped], [{ metadata }]] = [cluster.machines.list(), cluster.sets.list()];
  const resume = sim.intercept(async ({ label }, proceed) =>
    label.startsWith("PATCH") && label.endsWith(`/${metadata.name}/status`) ? { status: 500, body: "{}" } : proceed(),
  );
  roll();
  await sim.until(() => cluster.sets.get(metadata.name).spec.replicas === 0);
  edit("workers", { paused: true });
  await sim.run("3s");
  expect(cluster.sets.get(metadata.name).metadata.annotations["drover.io/unjoined"]).toBe(dropped.metadata.name);
  await sim.until(() => cluster.machines.get(dropped.metadata.name).status.joinedAt);
  resume();
  await sim.run("70s");
  expect(stays(dropped)).toBe(true);
});

/** A machine whose Node is Ready, but which never gets to say so, and the successor that advice has got it. */
async function unjoinedWithSuccessor() {
  const workers = { replicas: 0, ...withTemplate({ interruption: { rebalance: "Replace" } }) };
  const world = await simulateFleets({ workers }, { bootSeconds: 20, busy: false });
  const { sim, cluster, edit } = world;
  edit("workers", { replicas: 1 });
  await sim.until(() => cluster.machines.list()[0]?.spec.providerID);
  const [dropped] = cluster.machines.list();
  sim.intercept(async ({ label, request }, proceed) =>
    label.endsWith(`/${dropped.metadata.name}/status`) && request.body.includes("joinedAt")
      ? { status: 500, body: "{}" }
      : proceed(),
  );
  await sim.until(() => cluster.readyNodes().length === 1);
  sim.ec2.rebalance(cluster.instanceOf(dropped).id);
  const successor = () => cluster.machines.list().find((each) => each.metadata.name !== dropped.metadata.name);
  await sim.until(() => successor()?.spec.providerID, "1m");
  return { ...world, dropped, successor: successor() };
}

test("a successor that serves is not scaled away with the dropped machine whose place it has taken", async () => {
  const { sim, cluster, roll, stays, dropped, successor } = await unjoinedWithSuccessor();
  const [{ metadata }] = cluster.sets.list();
  roll();
  await sim.until(() => cluster.sets.get(metadata.name).spec.replicas === 0, "15s");
  await sim.until(() => !stays(dropped), "2m");
  await sim.run("5s");
  expect(stays(successor)).toBe(true);
});

test("a successor that serves is not scaled away with a dropped machine that hangs before it has joined", async () => {
  const { sim, cluster, roll, stays, dropped, successor } = await unjoinedWithSuccessor();
  cluster.hang(dropped, { atOnce: true });
  await sim.until(() => cluster.machines.get(successor.metadata.name).status.joinedAt, "1m");
  roll();
  await sim.run("15s");
  expect(stays(successor)).toBe(true);
  await sim.converge();
});

test("machines that never joined do not make a serving one seem one too many for the next rollout", async () => {
  const world = await simulateFleets({ workers: { replicas: 2, ...rolling(1, 0) } });
  const { sim, cluster, edit, roll, first, stays, annotate } = world;
  sim.ec2.limitCapacity({}, 0);
  roll();
  await sim.until(() => cluster.machines.list().length === 3 && world.inLine(), "1m");
  const held = world.inLine().metadata.name;
  annotate(cluster.machines, held, HELD);
  await sim.until(() => cluster.machines.list().length === 4, "1m");
  const other = first().find(({ metadata }) => metadata.name !== held);
  cluster.nodes.patch(other.status.nodeRef.name, { spec: { unschedulable: true } });
  annotate(cluster.deployments, "workers", { "drover.io/paused": "true" });
  annotate(cluster.machines, held, { "drover.io/do-not-disrupt": null });
  edit("workers", { template: { metadata: { annotations: { "drover.io/restarted-at": "again" } } } });
  await sim.run("10s");
  annotate(cluster.deployments, "workers", { "drover.io/paused": null });
  await sim.run("10s");
  expect(first().map(stays)).toEqual([true, true]);
});
