import { describe, expect, test } from "vitest";
import released from "../../fixtures/released/a5cf503/installation.json" with { type: "json" };
import { conditionOf, machine, machineClass, machineDeployment, simulate, simulateWorkers } from "../support/index.ts";
import { byHand, plan, toldOf } from "./planned.ts";

const statusWrites = (sim) => sim.calls.filter(({ label }) => /^PATCH .*\/machines\/.*\/status/.test(label)).length;
const namesIn = ({ metadata, spec, status }) =>
  `Machine ${metadata.name} (Node ${status.nodeRef.name}, instance ${spec.providerID.split("/").at(-1)};`;

describe("a planned disruption", () => {
  test("is in the status, and each stage is one Event on the Machine and one on the Node", async () => {
    const { sim, cluster } = await simulateWorkers({ ...byHand, deployment: { replicas: 1 } });
    const [old] = cluster.machines.list();
    const status = () => cluster.machines.get(old.metadata.name).status;
    const since = new Date(sim.now()).toISOString();
    const record = { reason: "MaxAge", since, successors: ["next"] };
    const blocker = { reason: "Held", message: "pod default/job holds it" };

    await plan({ sim, cluster }, old, { ...record, stage: "Pending" });
    expect(status().disruption).toBeUndefined();
    for (const stage of ["Waiting", "Held", "Draining"]) {
      await plan({ sim, cluster }, old, { ...record, stage, blocker });
      expect(status().disruption).toEqual(record);
    }
    cluster.machines.delete(old.metadata.name);
    await sim.converge();
    await sim.run("5s");

    const subject = `${namesIn(old)} reason MaxAge, successor next)`;
    const events = [
      ["DisruptionStarted", `${subject} is to leave service`],
      ["DisruptionHeld", `${subject} is held: pod default/job holds it`],
      ["DrainStarted", `${subject} is being drained`],
      ["MachineRemoved", `${subject} is removed`],
    ];
    expect(toldOf(cluster, old)).toEqual({ machine: events, node: events });
    expect(sim.logs.find(({ message }) => message === "machine removed").fields).toMatchObject({
      machine: old.metadata.name,
      node: old.status.nodeRef.name,
      instance: old.spec.providerID.split("/").at(-1),
      disruption: "MaxAge",
      successors: ["next"],
    });
  });

  test.each([
    ["is cancelled", { stage: "Waiting" }, ["DisruptionStarted", "DisruptionCancelled"]],
    ["ends in place", { stage: "Draining", inPlace: true }, ["DrainStarted", "DisruptionEnded"]],
  ])("that %s leaves the status", async (_, record, reasons) => {
    const world = await simulateWorkers({ ...byHand, deployment: { replicas: 1 } });
    const [before] = world.cluster.machines.list();
    await plan(world, before, { reason: "Upgrade", ...record });
    await plan(world, before, null);
    expect(world.cluster.machines.list()[0].status).toEqual(before.status);
    const told = toldOf(world.cluster, before);
    expect([told.machine.map(([reason]) => reason), told.node]).toEqual([reasons, told.machine]);
  });

  test("costs the Machine no step for an edit of what blocks it", async () => {
    const world = await simulateWorkers({ ...byHand, deployment: { replicas: 1 } });
    const [old] = world.cluster.machines.list();
    const record = { reason: "Rollout", stage: "Waiting", since: new Date(world.sim.now()).toISOString() };
    await plan(world, old, record);
    const reads = () => world.sim.callsTo(`/machines/${old.metadata.name}`).length;
    const before = reads();
    await plan(world, old, { ...record, blocker: { reason: "Budget", message: "no room" } });
    expect(reads()).toBe(before);
  });

  test("that was not granted is not the reason of a deletion by hand", async () => {
    const world = await simulateWorkers({ ...byHand, deployment: { replicas: 1 } });
    const [old] = world.cluster.machines.list();
    await plan(world, old, { reason: "Rollout", stage: "Waiting", successors: ["next"] });
    world.cluster.machines.delete(old.metadata.name);
    await world.sim.run("2m");
    expect(toldOf(world.cluster, old).node.at(-1)).toEqual([
      "MachineRemoved",
      `${namesIn(old)} reason Deleted) is removed`,
    ]);
  });

  test("is written and told once under the CRDs and RBAC of a5cf503, which drop status.disruption", async () => {
    const { sim, cluster } = await simulate({ clusters: [{ ...byHand.clusters[0], installed: false }] });
    for (const manifest of released.manifests) cluster.api.apply(manifest);
    cluster.apply(machineClass(), machineDeployment({ replicas: 1 }));
    await sim.converge();
    const [old] = cluster.machines.list();
    const before = statusWrites(sim);
    await plan({ sim, cluster }, old, { reason: "Rollout", stage: "Waiting" });
    await sim.run("3m");
    expect([statusWrites(sim) - before, toldOf(cluster, old).machine.length]).toEqual([1, 1]);
    expect(conditionOf(cluster.machines.list()[0], "DisruptionTarget").message).toContain("reason Rollout");
  });
});

test("a warning stays the reason after the instance is gone, and no Event of it comes before the replacement's launch", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1 } });
  cluster.runWorkload({ replicas: 1, minAvailable: 1 });
  const [old] = cluster.machines.list();
  sim.ec2.interrupt(cluster.instanceOf(old).id);
  await sim.until(() => sim.ec2.instances().length === 2, "5s");
  expect(toldOf(cluster, old)).toEqual({ machine: [], node: [] });
  expect(cluster.machines.get(old.metadata.name).status.disruption.reason).toBe("Interrupted");

  await sim.run("4m");
  const told = toldOf(cluster, old);
  expect(told.machine).toEqual([
    ["DrainStarted", expect.stringContaining(`${namesIn(old)} reason Interrupted`)],
    ["MachineRemoved", expect.stringContaining(`${namesIn(old)} reason Interrupted`)],
  ]);
  expect(told.node).toEqual(told.machine);
});

test("a Machine that was stopped is Dead until it is started again", async () => {
  const { sim, cluster } = await simulate();
  cluster.apply(machineClass({ providerSpec: { capacityType: "OnDemand" } }), machine());
  await sim.converge();
  const [{ id }] = cluster.instances();
  const reason = () => cluster.machines.get("single").status.disruption?.reason;
  sim.ec2.stop(id);
  await sim.until(() => reason() === "Dead", "2m");
  await sim.run("1m");
  sim.ec2.start(id);
  await sim.until(() => reason() === undefined, "3m");
});
