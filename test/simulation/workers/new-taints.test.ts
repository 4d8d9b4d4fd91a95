import { expect, test } from "vitest";
import { conditionOf, machine, machineClass, machineDeployment, simulate, simulateWorkers } from "../support/index.ts";

const gpu = { key: "gpu", value: "a", effect: "NoExecute" };
const soft = { key: "team", value: "data", effect: "NoSchedule" };
const tainted = (taints) => ({ template: { spec: { nodeTemplate: { taints } } } });
const taintsOf = (node) => (node.spec.taints ?? []).filter(({ key }) => key === "gpu" || key === "team");

async function edit({ sim, cluster }, taints, paused = true) {
  cluster.deployments.patch("workers", { spec: { ...tainted(taints), paused } });
  await sim.run("5s");
}

test.each([
  ["is added", [], [gpu, soft], [soft]],
  ["has another value", [gpu], [{ ...gpu, value: "b" }], [gpu]],
  ["was NoSchedule", [{ ...gpu, effect: "NoSchedule" }], [gpu], [{ ...gpu, effect: "NoSchedule" }]],
])(
  "a NoExecute taint that %s stays off a live Node while its deployment is paused",
  async (_, before, after, meanwhile) => {
    const world = await simulateWorkers({ deployment: { replicas: 1, ...tainted(before) } });
    const { sim, cluster } = world;
    const [host] = cluster.machines.list();
    expect(taintsOf(cluster.nodeOf(host))).toEqual(before);
    await edit(world, after);
    const from = sim.calls.length;
    await sim.run("70s");
    expect(taintsOf(cluster.nodeOf(host))).toEqual(meanwhile);
    expect(sim.calls.slice(from).filter(({ label }) => label.includes("/machines/"))).toEqual([]);

    await edit(world, after, false);
    await sim.run("10s");
    expect(taintsOf(cluster.nodeOf(host))).toEqual(expect.arrayContaining(after));
    expect(taintsOf(cluster.nodeOf(host))).toHaveLength(after.length);
  },
);

test("the taint waits, visibly, until the budget has let the pods go", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 1 } });
  const { sim, cluster } = world;
  const workload = cluster.runWorkload({ replicas: 1, minAvailable: 1 });
  await sim.run("5s");
  const [host] = cluster.machines.list();
  await edit(world, [gpu], false);
  await sim.run("30s");
  const draining = () => conditionOf(cluster.machines.list()[0], "Draining");
  expect([draining().reason, taintsOf(cluster.nodeOf(host))]).toEqual(["DrainBlocked", []]);

  workload.setMinAvailable(0);
  await sim.until(() => taintsOf(cluster.nodeOf(host)).length > 0, "1m");
  await sim.run("2s");
  expect([draining(), cluster.podEnds.map(({ hadGrace }) => hadGrace)]).toEqual([undefined, [true]]);
});

test("a Node that is deleted for another reason is not given the taint on its way out", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 1 } });
  const { sim, cluster } = world;
  cluster.runWorkload({ replicas: 1, minAvailable: 1 });
  await sim.run("5s");
  const [host] = cluster.machines.list();
  await edit(world, [gpu]);
  cluster.machines.delete(host.metadata.name);
  await sim.until(() => cluster.nodeOf(host).spec.unschedulable, "10s");
  expect(taintsOf(cluster.nodeOf(host))).toEqual([]);
});

test("a Node that was launched before the edit has the taint by the time that it joins", async () => {
  const world = await simulate();
  const { sim, cluster } = world;
  cluster.apply(machineClass(), machineDeployment({ replicas: 1 }));
  await sim.until(() => cluster.instances().length === 1);
  await edit(world, [gpu]);
  await sim.until(() => cluster.machines.list()[0].status.joinedAt);
  expect(cluster.nodes.list().map(taintsOf)).toEqual([[gpu]]);
});

test("the Node of a restored Machine is in use, though the Machine has yet to join", async () => {
  const world = await simulate();
  const { sim, cluster } = world;
  cluster.apply(machineClass(), machine());
  await sim.converge();
  const { metadata, spec } = cluster.machines.get("single");
  cluster.machines.patch("single", { metadata: { finalizers: null } });
  cluster.machines.delete("single");
  cluster.apply({
    ...machine({ providerID: spec.providerID, nodeTemplate: { taints: [gpu, soft] } }),
    metadata: { name: "single", annotations: metadata.annotations },
  });
  await sim.until(() => cluster.machines.get("single").status.joinedAt, "1m");
  expect(cluster.nodes.list().map(taintsOf)).toEqual([[soft]]);
});
