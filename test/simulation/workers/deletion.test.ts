import { expect, test } from "vitest";
import { PersistentVolumes } from "../../../lib/kube/kinds.ts";
import { deleteInForeground } from "../../../sandbox/simulation/foreground.ts";
import {
  conditionOf,
  images,
  machine,
  machineClass,
  machineDeployment,
  namesOf,
  simulate,
  simulateWorkers,
} from "../support/index.ts";

/** One Machine, with a pod that its budget never lets go. */
async function guarded(spec = {}, workload = {}) {
  const { sim, cluster } = await simulate();
  cluster.apply(machineClass(), machine(spec));
  await sim.converge();
  cluster.runWorkload({ replicas: 1, minAvailable: 1, ...workload });
  await sim.run("10s");
  const waitingFor = () => conditionOf(cluster.machines.get("single"), "Terminating");
  return {
    sim,
    cluster,
    waitingFor,
    isGone: () => !cluster.machines.get("single"),
    id: cluster.instanceOf("single").id,
  };
}

test("a blocked drain names the pod and the budget, and ends at the drain timeout with the pod's grace period", async () => {
  const { sim, cluster, waitingFor, isGone } = await guarded({ drainTimeout: "10m" });
  cluster.machines.delete("single");
  await sim.run("9m");
  expect(waitingFor()).toMatchObject({
    reason: "DrainBlocked",
    message: expect.stringMatching(/default\/web-1 .*budget web/),
  });
  expect(cluster.nodeOf("single")).toMatchObject({
    spec: { unschedulable: true },
    metadata: { labels: { "node.kubernetes.io/exclude-from-external-load-balancers": "" } },
  });
  await sim.until(isGone, "3m");
  expect(cluster.podEnds).toMatchObject([{ how: "deleted", hadGrace: true }]);
  expect([cluster.instances(), cluster.nodes.list()]).toEqual([[], []]);
});

test("a stopped instance is not drained, whatever the budget says", async () => {
  const { sim, cluster, isGone, id } = await guarded();
  cluster.machines.delete("single");
  await sim.run("1m");
  sim.ec2.stop(id);
  await sim.until(isGone, "30s");
  expect(cluster.instances()).toEqual([]);
});

test("a machine that never joined is not drained", async () => {
  const { sim, cluster } = await simulate();
  cluster.apply(machineClass({ providerSpec: { image: images.bad } }), machine());
  await sim.run("1m");
  cluster.machines.delete("single");
  await sim.until(() => cluster.machines.list().length === 0, "20s");
  expect([cluster.instances(), sim.callsTo("/pods")]).toEqual([[], []]);
});

test("a node that has been NotReady for five minutes is not drained", async () => {
  const { sim, cluster, isGone } = await guarded();
  cluster.hang("single", { atOnce: true });
  await sim.run("5m");
  cluster.machines.delete("single");
  await sim.until(isGone, "20s");
  expect(sim.callsTo("/eviction")).toEqual([]);
});

test("the force annotation ends a blocked drain", async () => {
  const { sim, cluster, isGone } = await guarded();
  cluster.machines.delete("single");
  await sim.run("1m");
  cluster.machines.patch("single", { metadata: { annotations: { "drover.io/force-delete": "true" } } });
  await sim.until(isGone, "10s");
});

test.each([
  [
    "a DaemonSet's pod",
    { ownerReferences: [{ apiVersion: "apps/v1", kind: "DaemonSet", name: "agent", uid: "agent", controller: true }] },
  ],
  ["a mirror pod", { annotations: { "kubernetes.io/config.mirror": "x" } }],
  ["a pod that opts out", { labels: { "drover.io/drain": "skip" } }],
])("%s is neither evicted nor waited for", async (_, metadata) => {
  const { sim, cluster, isGone } = await guarded({}, { pod: { metadata } });
  expect(cluster.pods.list()).toHaveLength(1);
  cluster.machines.delete("single");
  await sim.until(isGone, "20s");
  expect(sim.callsTo("/eviction")).toEqual([]);
});

test("one stuck drain delays no launch, in its own set or another", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1 } });
  cluster.runWorkload({ replicas: 1, minAvailable: 1 });
  await sim.run("10s");
  const [stuck] = namesOf(cluster.machines.list());
  cluster.machines.delete(stuck);
  cluster.deployments.patch("workers", { spec: { replicas: 3 } });
  cluster.apply(machineDeployment({ replicas: 1 }, "others"));
  await sim.until(() => cluster.readyNodes().length === 5, "1m");
  expect(conditionOf(cluster.machines.get(stuck), "Terminating").reason).toBe("DrainBlocked");
});

test("hooks hold the drain and then the termination", async () => {
  const hook = [{ name: "backup", owner: "storage" }];
  const { sim, cluster, waitingFor, isGone } = await guarded(
    { lifecycleHooks: { preDrain: hook, preTerminate: hook } },
    { minAvailable: 0 },
  );
  const remove = (stage) => cluster.machines.patch("single", { spec: { lifecycleHooks: { [stage]: null } } });
  cluster.machines.delete("single");
  await sim.run("3h");
  expect(waitingFor()).toMatchObject({
    reason: "WaitingForPreDrainHook",
    message: expect.stringContaining("backup (owned by storage)"),
  });
  expect([cluster.podEnds, cluster.nodeOf("single").spec.unschedulable]).toEqual([[], undefined]);
  remove("preDrain");
  await sim.run("5m");
  expect([waitingFor().reason, cluster.podEnds[0].how, cluster.instances().length]).toEqual([
    "WaitingForPreTerminateHook",
    "evicted",
    1,
  ]);
  remove("preTerminate");
  await sim.until(isGone, "10s");
});

test.each([
  ["they detach", 20, 25_000],
  ["its bound has passed", undefined, 125_000],
])("termination waits for volumes until %s", async (_, detachSeconds, limitMs) => {
  const { sim, cluster, waitingFor } = await guarded({}, { minAvailable: 0, graceSeconds: 1 });
  const node = cluster.nodeOf("single").metadata.name;
  const csi = { driver: "ebs.csi.aws.com", volumeHandle: "vol-0123456789abcdef0" };
  cluster.api
    .collection(PersistentVolumes)
    .create({ metadata: { name: "data" }, spec: { csi, claimRef: { namespace: "default", name: "data" } } });
  const attach = (volumesAttached) => cluster.nodes.patchStatus(node, { volumesAttached });
  attach([{ name: `kubernetes.io/csi/${csi.driver}^${csi.volumeHandle}`, devicePath: "" }]);
  cluster.machines.delete("single");
  await sim.until(() => waitingFor()?.reason === "WaitingForVolumes", "1m");
  expect(waitingFor().message).toContain(csi.volumeHandle);
  if (detachSeconds) sim.clock.after(detachSeconds * 1000, () => attach(null));
  const waited = await sim.until(() => cluster.instances().length === 0);
  expect(waited).toBeGreaterThan(limitMs - 7000);
  expect(waited).toBeLessThan(limitMs + 3000);
});

test("a machine enters its target groups once it is Ready, and leaves them before the first eviction", async () => {
  const { sim, cluster } = await simulate();
  cluster.apply(
    machineClass({ providerSpec: { targetGroups: [{ type: "ARN", arn: sim.ec2.seeded().targetGroupArn }] } }),
    machine(),
  );
  await sim.until(() => cluster.readyNodes().length === 1);
  expect(sim.callsTo(":RegisterTargets")).toEqual([]);
  cluster.runWorkload({ replicas: 1 });
  await sim.run("10s");
  cluster.classes.delete("general");
  cluster.machines.delete("single");
  await sim.until(() => cluster.machines.list().length === 0);
  const order = sim.calls.flatMap(
    ({ label }) => /:RegisterTargets|:DeregisterTargets|eviction|:TerminateInstances/.exec(label) ?? [],
  );
  expect([...new Set(order)]).toEqual([":RegisterTargets", ":DeregisterTargets", "eviction", ":TerminateInstances"]);
  expect(sim.callsTo(":DeregisterTargets")).toHaveLength(1);
});

test("a Machine that is deleted before EC2 shows its instance still terminates it", async () => {
  const { sim, cluster } = await simulate({ behaviour: { readLagMs: 200_000 } });
  cluster.apply(machineClass(), machine());
  await sim.until(() => cluster.machines.get("single").spec.providerID);
  cluster.machines.delete("single");
  await sim.until(() => cluster.machines.list().length === 0);
  expect([cluster.instances(), cluster.nodes.list()]).toEqual([[], []]);
});

test("a copy of a Machine fails, and deleting it costs the original nothing", async () => {
  const { sim, cluster } = await guarded();
  const { metadata, spec } = cluster.machines.get("single");
  cluster.machines.create({
    metadata: { name: "copy", labels: metadata.labels, annotations: metadata.annotations },
    spec,
  });
  await sim.run("2m");
  expect(conditionOf(cluster.machines.get("copy"), "Stalled").reason).toBe("DuplicateInstance");
  cluster.machines.delete("copy");
  await sim.until(() => !cluster.machines.get("copy"), "20s");
  expect([cluster.instances().length, cluster.nodes.list()[0].spec.unschedulable]).toEqual([1, undefined]);
});

test("Retain keeps an instance that is stopped before Drover sees a foreground deletion", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1, deletionPolicy: "Retain" } });
  const [{ id }] = cluster.instances();
  const { name } = cluster.machines.list()[0].metadata;
  const interruption = { kind: "Stopped", noticedAt: new Date(sim.now()).toISOString() };
  deleteInForeground(cluster, "workers");
  sim.ec2.stop(id);
  cluster.machines.patchStatus(name, { interruption });
  await sim.run("2m");
  expect([cluster.machines.list(), sim.ec2.instance(id).state]).toEqual([[], "stopped"]);
});
