import { describe, expect, test } from "vitest";
import { Events } from "../../../lib/kube/kinds.ts";
import { disruptionPolicy } from "../../../sandbox/simulation/manifests.ts";
import released from "../../fixtures/released/a5cf503/installation.json" with { type: "json" };
import {
  conditionOf,
  images,
  machine,
  machineClass,
  machineDeployment,
  simulate,
  simulateWorkers,
} from "../support/index.ts";

const OF_A_DISRUPTION = /^Disruption|^DrainStarted|^MachineRemoved/;

/** The reason and message of each Event of a disruption, on a Machine and on its Node. */
function toldOf(cluster, { metadata, status }) {
  const about = (events, name) =>
    events
      .filter(({ involvedObject, reason }) => involvedObject.name === name && OF_A_DISRUPTION.test(reason))
      .map(({ reason, message }) => [reason, message]);
  const ofNodes = cluster.api.collection({ ...Events, schema: { parse: (event) => event } }, "default").list();
  return { machine: about(cluster.events(), metadata.name), node: about(ofNodes, status.nodeRef.name) };
}

const statusWrites = (sim) => sim.calls.filter(({ label }) => /^PATCH .*\/machines\/.*\/status/.test(label)).length;
const namesIn = ({ metadata, spec, status }) =>
  `Machine ${metadata.name} (Node ${status.nodeRef.name}, instance ${spec.providerID.split("/").at(-1)};`;

const useImage = (cluster, image) => cluster.apply(machineClass({ providerSpec: { image } }));
const HELD = { metadata: { annotations: { "drover.io/do-not-disrupt": "true" } } };

/** One machine, whose rollout waits for its pod's hold. */
async function held(world) {
  const { sim, cluster } = world;
  cluster.runWorkload({ name: "job", replicas: 1, pod: HELD });
  await sim.run("5s");
  const [old] = cluster.machines.list();
  const now = () => cluster.machines.get(old.metadata.name);
  useImage(cluster, images.second);
  await sim.until(() => conditionOf(now(), "DisruptionTarget")?.reason === "Held", "3m");
  const successor = cluster.machines.list().find(({ metadata }) => metadata.name !== old.metadata.name);
  return { sim, cluster, old, now, successor: successor.metadata.name, pod: cluster.pods.list()[0].metadata.name };
}
const lone = () => simulateWorkers({ deployment: { replicas: 1 } });

describe("a planned disruption", () => {
  test("is in the status and the log, and each stage is one Event on the Machine and one on the Node", async () => {
    const { sim, cluster, old, now, successor, pod } = await held(await lone());
    expect(now().status.disruption).toEqual({ reason: "Rollout", since: expect.any(String), successors: [successor] });
    cluster.pods.patch(pod, { metadata: { annotations: null } });
    await sim.converge();
    await sim.run("5s");

    const subject = `${namesIn(old)} reason Rollout, successor ${successor})`;
    const told = toldOf(cluster, old);
    expect(told.machine).toEqual([
      ["DisruptionStarted", expect.stringContaining(`${namesIn(old)} reason Rollout`)],
      [
        "DisruptionHeld",
        expect.stringContaining(`${subject} is held: waiting for the do-not-disrupt pod default/${pod}`),
      ],
      ["DrainStarted", `${subject} is being drained`],
      ["MachineRemoved", `${subject} is removed`],
    ]);
    expect(told.node).toEqual(told.machine);
    expect(sim.logs.find(({ message }) => message === "machine removed").fields).toMatchObject({
      machine: old.metadata.name,
      node: old.status.nodeRef.name,
      instance: old.spec.providerID.split("/").at(-1),
      disruption: "Rollout",
      successors: [successor],
    });
  });

  test("that is cancelled leaves the status", async () => {
    const { sim, cluster, old, now } = await held(await lone());
    useImage(cluster, images.first);
    await sim.converge();
    await sim.run("5s");
    expect(now().status).toEqual(old.status);
    const told = toldOf(cluster, old);
    expect([told.machine.map(([reason]) => reason), told.node]).toEqual([
      ["DisruptionStarted", "DisruptionHeld", "DisruptionCancelled"],
      told.machine,
    ]);
  });

  test("that ends in place leaves the status", async () => {
    const { sim, cluster } = await lone();
    const [old] = cluster.machines.list();
    const nodeTemplate = { taints: [{ key: "gpu", effect: "NoExecute" }] };
    cluster.deployments.patch("workers", { spec: { template: { spec: { nodeTemplate } } } });
    await sim.run("30s");
    expect(cluster.machines.list()[0].status.disruption).toBeUndefined();
    expect(toldOf(cluster, old).node.map(([reason]) => reason)).toEqual(["DrainStarted", "DisruptionEnded"]);
  });

  test("costs the Machine no step when only what blocks it changes", async () => {
    const { sim, cluster, old, now } = await held(await lone());
    await sim.run("5s");
    const from = sim.calls.length;
    cluster.apply(disruptionPolicy({ budgets: [{ machines: 0 }] }));
    await sim.until(() => now().metadata.annotations["drover.io/disruption"].includes("WaitingForBudget"), "2m");
    await sim.run("5s");
    const reads = sim.calls.slice(from).filter(({ label }) => label.includes(`/machines/${old.metadata.name}`));
    expect(reads.filter(({ functionName }) => functionName === "aws")).toEqual([]);
  });

  test("that was not granted is not the reason of a deletion by hand", async () => {
    const { sim, cluster, old } = await held(await lone());
    cluster.machines.delete(old.metadata.name);
    await sim.run("2m");
    expect(toldOf(cluster, old).node.at(-1)).toEqual(["MachineRemoved", `${namesIn(old)} reason Deleted) is removed`]);
  });

  test("is told once, with no endless writes, under the CRDs and RBAC of a5cf503, which drop status.disruption", async () => {
    const { sim, cluster } = await simulate({ clusters: [{ name: "demo", installed: false }] });
    for (const manifest of released.manifests) cluster.api.apply(manifest);
    cluster.apply(machineClass(), machineDeployment({ replicas: 1 }));
    await sim.converge();
    const { old, now } = await held({ sim, cluster });
    await sim.run("10s");
    const before = statusWrites(sim);
    await sim.run("3m");
    expect([statusWrites(sim) - before, now().status.disruption]).toEqual([0, undefined]);
    expect(toldOf(cluster, old).machine.map(([reason]) => reason)).toEqual(["DisruptionStarted", "DisruptionHeld"]);
  });
});

test.each([
  ["ScaleDown", (cluster) => cluster.deployments.patch("workers", { spec: { replicas: 0 } })],
  ["Unhealthy", (cluster, old) => cluster.hang(old, { atOnce: true })],
  ["Dead", (cluster, old, sim) => sim.ec2.terminate(cluster.instanceOf(old).id)],
])(
  "a machine that its set gives up goes as %s from first to last, and wakes no disruption step",
  async (reason, cause) => {
    const template = { spec: { healthTimeout: "30s" } };
    const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1, template } });
    const [old] = cluster.machines.list();
    cause(cluster, old, sim);
    await sim.until(() => toldOf(cluster, old).machine.at(-1)?.[0] === "MachineRemoved", "10m");
    const reasons = toldOf(cluster, old).machine.map(([, message]) => /reason (\w+)/.exec(message)[1]);
    expect([...new Set(reasons)]).toEqual([reason]);
    expect(sim.callsTo("/leases/drover-disruption")).toEqual([]);
  },
);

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
  expect(told.machine[0][1]).toContain(`successor ${cluster.machines.list()[0].metadata.name})`);
  expect([told.node, sim.callsTo("/leases/drover-disruption")]).toEqual([told.machine, []]);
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
