import { describe, expect, test } from "vitest";
import { availabilityIn, objectionTo, takeOut } from "../../../lib/disruption/availability.ts";
import { runAgent } from "../../../sandbox/simulation/nodes.ts";
import { conditionOf, images, machineClass, machineDeployment, simulate, simulateWorkers } from "../support/index.ts";

const AGENT = { key: "example.com/agent-starting", effect: "NoSchedule" };
const ids = (cluster) => cluster.instances().map(({ id }) => id);
const keysOf = (node) => node.spec.taints?.map(({ key }) => key) ?? [];
const withNodes = (nodeTemplate, spec = {}) => ({ template: { spec: { nodeTemplate, ...spec } } });
const roll = (cluster) => cluster.classes.patch("general", { spec: { providerSpec: { image: images.second } } });
const isNew = (cluster, node) => cluster.instanceOf(node).image === images.second;
const cordon = (cluster, id, unschedulable = true) =>
  cluster.nodes.patch(cluster.nodeOf(id).metadata.name, { spec: { unschedulable } });

describe("a startup taint", () => {
  test("is on the Node from the start, keeps the Machine unavailable, and is never put back", async () => {
    const { sim, cluster } = await simulate();
    runAgent(cluster.api, AGENT.key, () => 90_000);
    const taints = [{ key: "dedicated", effect: "NoSchedule" }];
    cluster.apply(machineClass(), machineDeployment({ replicas: 1, ...withNodes({ taints, startupTaints: [AGENT] }) }));
    await sim.until(() => cluster.nodes.list().length === 1);
    expect(keysOf(cluster.nodes.list()[0])).toContain(AGENT.key);

    await sim.run("80s");
    expect(conditionOf(cluster.machines.list()[0], "Ready")).toMatchObject({
      status: "False",
      reason: "NodeTainted",
      message: expect.stringContaining("still has the taint example.com/agent-starting:NoSchedule"),
    });
    expect(await sim.converge()).toBeLessThan(15_000);
    await sim.run("5m");
    expect(keysOf(cluster.nodes.list()[0])).toEqual(["dedicated"]);
  });

  test("that was an ordinary taint before is taken off the Nodes that Drover kept it on", async () => {
    const { sim, cluster } = await simulateWorkers({ deployment: withNodes({ taints: [AGENT] }) });
    const before = ids(cluster);
    cluster.deployments.patch("workers", { spec: withNodes({ taints: null, startupTaints: [AGENT] }) });
    await sim.run("2m");
    await sim.converge("1s");
    expect([cluster.nodes.list().flatMap(keysOf), ids(cluster)]).toEqual([[], before]);
  });
});

describe("a rollout onto Ready Nodes that take no pods", () => {
  const tainting = (key) => (cluster, node) =>
    cluster.nodes.patch(node.metadata.name, { spec: { taints: [{ key, effect: "NoSchedule" }] } });
  test.each([
    [AGENT.key, () => {}],
    ["NetworkUnavailable=True", (cluster, node) => cluster.setNodeCondition(node, "NetworkUnavailable", "True")],
    ["DiskPressure=True", (cluster, node) => cluster.setNodeCondition(node, "DiskPressure", "True")],
    ["/uninitialized", tainting("node.cloudprovider.kubernetes.io/uninitialized")],
    ["/agent-not-ready", tainting("node.cilium.io/agent-not-ready")],
  ])("removes no old machine, times out, and names %s", async (cause, harm) => {
    const { sim, cluster } = await simulate();
    runAgent(cluster.api, AGENT.key, (node) => (isNew(cluster, node) && cause === AGENT.key ? undefined : 5000));
    cluster.api.store.onChange(({ type, resource, object }) => {
      if (type === "ADDED" && resource.kind === "Node" && isNew(cluster, object))
        sim.clock.after(1, () => harm(cluster, object));
    });
    cluster.apply(machineClass(), machineDeployment(withNodes({ startupTaints: [AGENT] }, { creationTimeout: "3m" })));
    await sim.converge();
    const before = ids(cluster);

    roll(cluster);
    await sim.run("8m");
    expect(ids(cluster).slice(0, 3)).toEqual(before);
    expect(sim.ec2.instances().filter(({ state }) => state === "terminated")).not.toEqual([]);
    expect(conditionOf(cluster.deployments.get("workers"), "Stalled")).toMatchObject({
      reason: "MachinesFailToJoin",
      message: expect.stringMatching(new RegExp(`did not become a usable Node within 3m: .*${cause}`)),
    });
  });
});

test("a restored Machine whose Node is under pressure is unavailable, and does not time out", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1 } });
  await sim.run("25m");
  const before = ids(cluster);
  cluster.setNodeCondition(before[0], "DiskPressure", "True");
  const [{ status: _, metadata, ...rest }] = cluster.machines.list();
  cluster.machines.patch(metadata.name, { metadata: { finalizers: null } });
  cluster.machines.delete(metadata.name);
  cluster.machines.create({ ...rest, metadata: { ...metadata, uid: undefined, resourceVersion: undefined } });
  await sim.run("5m");
  expect(ids(cluster)).toEqual(before);
  expect(conditionOf(cluster.machines.list()[0], "Unschedulable").reason).toBe("DiskPressure");
});

describe("a Node that someone cordoned", () => {
  test("is not available, is named, and is not replaced", async () => {
    const { sim, cluster } = await simulateWorkers();
    const before = ids(cluster);
    const { name } = cordon(cluster, before[1]).metadata;
    await sim.run("5s");
    const deployment = cluster.deployments.get("workers");
    expect(deployment.status).toMatchObject({ readyReplicas: 3, availableReplicas: 2 });
    expect(conditionOf(deployment, "Ready").message).toBe(`2 of 3 machines are available; Node ${name} is cordoned`);
    await sim.run("30m");
    cordon(cluster, before[1], false);
    await sim.converge("6s");
    expect(ids(cluster)).toEqual(before);
  });

  test.each([
    [{ maxSurge: 0, maxUnavailable: 1 }, 1, 3],
    [{ maxSurge: 1, maxUnavailable: 0 }, 4, 0],
  ])("takes up a rollout's budget of %j, and its pods still count", async (rollingUpdate, cordoned, leastOpen) => {
    const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 4, strategy: { rollingUpdate } } });
    const before = ids(cluster);
    for (const id of before.slice(-cordoned)) cordon(cluster, id);
    roll(cluster);
    const least = { open: 4, running: 4 };
    await sim.until(() => {
      const nodes = cluster.readyNodes();
      least.open = Math.min(least.open, nodes.filter(({ spec }) => !spec.unschedulable).length);
      least.running = Math.min(least.running, nodes.length);
      return before.every((id) => !ids(cluster).includes(id));
    });
    expect(least).toEqual({ open: leastOpen, running: 4 - rollingUpdate.maxUnavailable });
  });

  test("is named by the rollout that it stalls", async () => {
    const deployment = { replicas: 1, minReadySeconds: 30, progressDeadlineSeconds: 120 };
    const { sim, cluster } = await simulateWorkers({ deployment });
    roll(cluster);
    await sim.until(() => cluster.readyNodes().length === 2);
    const { name } = cordon(cluster, ids(cluster)[1]).metadata;
    await sim.run("4m");
    expect(conditionOf(cluster.deployments.get("workers"), "Stalled").message).toContain(`Node ${name} is cordoned`);
  });

  test("is renewed first, so no successor waits for the budget that it takes up", async () => {
    const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
    const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1, strategy } });
    await sim.run("2m");
    cluster.deployments.patch("workers", { spec: { replicas: 2 } });
    await sim.converge();
    const before = ids(cluster);
    cordon(cluster, before[1]);
    cluster.deployments.patch("workers", { spec: { maxAge: "10m" } });
    await sim.until(() => !ids(cluster).includes(before[1]), "15m");
    await sim.until(() => !ids(cluster).includes(before[0]), "5m");
  });

  test("counts against an upgrade's budget while a spare machine is there", async () => {
    const { sim, cluster } = await simulateWorkers();
    cordon(cluster, ids(cluster)[2]);
    await sim.run("5s");
    const machines = cluster.machines.list();
    const owner = { staying: machines, replicas: 2, unavailable: 1, minReadySeconds: 0 };
    const availability = availabilityIn(owner, { promised: new Set(), now: sim.now() });
    const starting = machines.filter((machine) => {
      if (objectionTo({ owner, machine, action: { is: "Upgrade" } }, availability, [], sim.now())) return false;
      takeOut(availability, machine);
      return true;
    });
    expect(starting).toHaveLength(1);
  });

  test("is upgraded in place first and alone, and the others wait until it is uncordoned", async () => {
    const { sim, cluster } = await simulateWorkers({ class: { upgrade: { script: "upgrade" } } });
    const [first, ...cordoned] = ids(cluster);
    for (const id of cordoned) cordon(cluster, id);
    await sim.run("5s");
    cluster.deployments.patch("workers", {
      metadata: { annotations: { "drover.io/in-place-upgrade-to": "version=v1.34.2" } },
    });
    const statesOf = () => cluster.machines.list().map(({ status }) => status.upgrade?.state);
    let most = 0;
    await sim.until(() => {
      most = Math.max(most, statesOf().filter((state) => state && state !== "Done").length);
      return statesOf().filter((state) => state === "Done").length === 2;
    });
    await sim.run("5m");
    expect([most, cluster.instanceOf(first).kubeletVersion]).toEqual([1, "v1.34.1"]);
    expect(cluster.deployments.get("workers").status.upgrade.message).toMatch(/to be available; Node .* is cordoned/);
    for (const id of cordoned) cordon(cluster, id, false);
    await sim.until(() => cluster.instanceOf(first).kubeletVersion === "v1.34.2", "5m");
  });
});
