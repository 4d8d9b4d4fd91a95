import { expect, test } from "vitest";
import { CustomResourceDefinitions } from "../../../lib/kube/kinds.ts";
import {
  conditionOf,
  images,
  machineClass,
  machineDeployment,
  namesOf,
  simulate,
  simulateWorkers,
} from "../support/index.ts";

const setImage = (cluster, image) => cluster.classes.patch("general", { spec: { providerSpec: { image } } });
const edit = (cluster, spec) => cluster.deployments.patch("workers", { spec });
const running = (cluster, image) => cluster.instances().filter((instance) => instance.image === image).length;
const ids = (cluster) => cluster.instances().map(({ id }) => id);
const workers = (cluster) => cluster.deployments.get("workers");
const rolling = (rollingUpdate) => ({ strategy: { rollingUpdate } });

/** Runs until `isDone`, and gives the most instances and the fewest serving Nodes at any moment. */
async function extremes(sim, cluster, isDone) {
  const seen = { most: 0, fewest: Number.POSITIVE_INFINITY };
  await sim.until(() => {
    seen.most = Math.max(seen.most, cluster.instances().length);
    seen.fewest = Math.min(seen.fewest, cluster.readyNodes().filter(({ spec }) => !spec.unschedulable).length);
    return isDone();
  }, "1h");
  return seen;
}

test.each([
  [3, { maxSurge: 1, maxUnavailable: 0 }, { most: 4, fewest: 3 }],
  [3, { maxSurge: 0, maxUnavailable: 1 }, { most: 3, fewest: 2 }],
  [10, { maxSurge: "25%", maxUnavailable: "25%" }, { most: 13, fewest: 8 }],
  [3, { maxSurge: 0, maxUnavailable: "10%" }, { most: 3, fewest: 2 }],
])("editing the class rolls %i machines within %j", async (replicas, limits, expected) => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas, ...rolling(limits) } });
  cluster.runWorkload({ replicas: 4, minAvailable: 3 });
  setImage(cluster, images.second);
  expect(await extremes(sim, cluster, () => running(cluster, images.first) === 0)).toEqual(expected);
  await sim.converge();
  expect(sim.ec2.instances()).toHaveLength(2 * replicas);
  expect(workers(cluster).status).toMatchObject({
    revision: 2,
    replicas,
    updatedReplicas: replicas,
    unavailableReplicas: 0,
  });
});

test("Recreate removes every old machine before it launches", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { strategy: { type: "Recreate" } } });
  setImage(cluster, images.second);
  await sim.until(() => running(cluster, images.second) > 0);
  expect(running(cluster, images.first)).toBe(0);
  await sim.converge();
});

test.each([{ type: "Recreate" }, { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } }])(
  "a rollout under %j that is held in mid-drain launches nothing until the drain ends",
  async (strategy) => {
    const replicas = strategy.type ? 2 : 1;
    const { sim, cluster } = await simulateWorkers({ deployment: { replicas, strategy } });
    cluster.runWorkload({ replicas: 1, minAvailable: 1 });
    await sim.run("10s");
    setImage(cluster, images.second);
    await sim.run("1m");
    edit(cluster, { paused: true });
    await sim.run("2m");
    expect(cluster.instances().map(({ image }) => image)).toEqual([images.first]);

    const [name] = namesOf(cluster.machines.list());
    cluster.machines.patch(name, { metadata: { annotations: { "drover.io/force-delete": "true" } } });
    await sim.until(() => running(cluster, images.second) === replicas, "30s");
  },
);

test("OnDelete replaces only what is deleted, with the new template", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { strategy: { type: "OnDelete" } } });
  setImage(cluster, images.second);
  await sim.run("10m");
  expect(sim.ec2.instances()).toHaveLength(3);
  cluster.machines.delete(namesOf(cluster.machines.list())[0]);
  await sim.run("5m");
  expect([running(cluster, images.first), running(cluster, images.second), sim.ec2.instances().length]).toEqual([
    2, 1, 4,
  ]);
  expect(conditionOf(workers(cluster), "Ready").status).toBe("True");
});

test("spec.paused stops a rollout, and not scaling", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { paused: true } });
  setImage(cluster, images.second);
  edit(cluster, { replicas: 5 });
  await sim.run("10m");
  expect([running(cluster, images.first), running(cluster, images.second)]).toEqual([5, 0]);
  expect(conditionOf(workers(cluster), "Progressing").reason).toBe("Paused");
  edit(cluster, { paused: false });
  await sim.until(() => running(cluster, images.first) === 0);
});

test("the paused annotation stops everything but the handling of interruptions", async () => {
  const { sim, cluster } = await simulateWorkers();
  cluster.deployments.patch("workers", {
    metadata: { annotations: { "drover.io/paused": "" } },
    spec: { replicas: 1 },
  });
  const [warned, hung, third] = ids(cluster);
  cluster.hang(hung);
  sim.ec2.interrupt(warned);
  await sim.run("30m");
  expect(ids(cluster)).toEqual([hung, third, expect.any(String)]);
});

test("an old machine stays until a new one has been Ready for minReadySeconds", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1, minReadySeconds: 200 } });
  setImage(cluster, images.second);
  await sim.until(() => cluster.readyNodes().length === 2);
  expect(
    await sim.until(() => cluster.machines.list().some(({ metadata }) => metadata.deletionTimestamp)),
  ).toBeGreaterThan(200_000);
});

test.each([8, 2, 0])("scaling to %i during a rollout ends with that many new machines", async (replicas) => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 5 } });
  setImage(cluster, images.second);
  await sim.until(() => running(cluster, images.second) === 2);
  edit(cluster, { replicas });
  await sim.converge();
  expect([running(cluster, images.first), running(cluster, images.second)]).toEqual([0, replicas]);
});

test("an image that never joins costs no healthy node, stalls the rollout, and is recovered from by a revert", async () => {
  const { sim, cluster } = await simulateWorkers({
    deployment: { progressDeadlineSeconds: 300, ...rolling({ maxUnavailable: 1 }) },
  });
  const before = ids(cluster);
  setImage(cluster, images.bad);
  await sim.run("8m");
  expect(conditionOf(workers(cluster), "Stalled")).toMatchObject({
    status: "True",
    reason: "ProgressDeadlineExceeded",
  });
  await sim.run("1h");
  expect(conditionOf(workers(cluster), "Stalled").message).toContain("did not become a Ready Node");
  expect(ids(cluster).slice(0, 3)).toEqual(before);

  edit(cluster, { replicas: 5 });
  await sim.until(() => cluster.readyNodes().length === 5, "2m");
  const healthy = cluster
    .instances()
    .filter(({ image }) => image === images.first)
    .map(({ id }) => id);
  setImage(cluster, images.first);
  await sim.converge("3m");
  expect(ids(cluster)).toEqual(healthy);
  expect(workers(cluster).status.revision).toBe(3);
});

test("a rollback pins an old snapshot until the class next changes, and leaves the spec alone", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 2 } });
  setImage(cluster, images.second);
  await sim.until(() => running(cluster, images.first) === 0);
  edit(cluster, { rollbackTo: { revision: 1 } });
  const { spec } = workers(cluster);
  await sim.until(() => running(cluster, images.second) === 0);
  await sim.run("20m");
  expect(running(cluster, images.first)).toBe(2);
  expect(workers(cluster)).toMatchObject({ spec, status: { revision: 3 } });

  cluster.classes.patch("general", { spec: { providerSpec: { instanceTypes: ["m5.large"] } } });
  await sim.until(() => running(cluster, images.first) === 0);
  cluster.classes.patch("general", { spec: { providerSpec: { instanceTypes: ["m6i.large", "m5.large"] } } });
  await sim.run("20m");
  expect(running(cluster, images.second)).toBe(2);
});

test("a rollback to a revision that is not there says so, and does not strike later", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1 } });
  edit(cluster, { rollbackTo: { revision: 2 } });
  await sim.run("10s");
  expect(conditionOf(workers(cluster), "Stalled").message).toBe(
    "rollbackTo: there is no revision 2; the history has 1",
  );
  for (const image of [images.second, images.first]) {
    setImage(cluster, image);
    await sim.run("5m");
  }
  expect(running(cluster, images.first)).toBe(1);
});

test("only revisionHistoryLimit old sets are kept", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1, revisionHistoryLimit: 1 } });
  for (const at of ["a", "b", "c"]) {
    edit(cluster, { template: { metadata: { annotations: { "drover.io/restarted-at": at } } } });
    await sim.run("4m");
  }
  expect(
    cluster.sets
      .list()
      .map(({ metadata }) => metadata.annotations["drover.io/revision"])
      .sort(),
  ).toEqual(["3", "4"]);
});

test("labels, taints and timeouts reach existing machines without a roll, and others' are kept", async () => {
  const { sim, cluster } = await simulateWorkers();
  const [name] = namesOf(cluster.nodes.list());
  const theirs = { key: "theirs", effect: "PreferNoSchedule" };
  cluster.nodes.patch(name, { metadata: { labels: { theirs: "yes" } }, spec: { taints: [theirs] } });
  const ours = { key: "gpu", value: "a", effect: "NoSchedule" };
  const nodeTemplate = { labels: { "node-role.kubernetes.io/worker": "" }, annotations: { note: "x" }, taints: [ours] };
  edit(cluster, { template: { metadata: { labels: { team: "a" } }, spec: { healthTimeout: "1m", nodeTemplate } } });
  cluster.classes.patch("general", { spec: { upgrade: { script: "true" } } });
  await sim.run("10s");
  expect(cluster.nodes.get(name)).toMatchObject({
    metadata: { labels: nodeTemplate.labels, annotations: { note: "x" } },
    spec: { taints: [theirs, ours] },
  });
  for (const each of cluster.machines.list())
    expect(each).toMatchObject({ metadata: { labels: { team: "a" } }, spec: { healthTimeout: "1m" } });

  edit(cluster, { template: { metadata: { labels: { team: null } }, spec: { nodeTemplate: null } } });
  await sim.run("10s");
  const { metadata, spec } = cluster.nodes.get(name);
  expect([metadata.labels.theirs, metadata.labels.pool, metadata.annotations.note, spec.taints]).toEqual([
    "yes",
    undefined,
    undefined,
    [theirs],
  ]);
  expect(cluster.machines.list()[0].metadata.labels).not.toHaveProperty("team");
  expect([cluster.sets.list().length, sim.ec2.instances().length]).toEqual([1, 3]);
});

test("under CRDs older than it needs, Drover says so and starts no rollout", async () => {
  const { sim, cluster } = await simulateWorkers();
  const revise = (revision) =>
    cluster.api
      .collection(CustomResourceDefinitions)
      .patch("machinesets.drover.io", { metadata: { annotations: { "drover.io/schema-revision": revision } } });
  revise("0");
  setImage(cluster, images.second);
  await sim.run("5m");
  expect(conditionOf(workers(cluster), "Stalled")).toMatchObject({
    reason: "CRDsOutdated",
    message: expect.stringContaining("machinesets.drover.io"),
  });
  expect(sim.ec2.instances()).toHaveLength(3);
  revise("99");
  await sim.until(() => running(cluster, images.first) === 0);
});

test("a deployment that would take the cluster past its limit is refused at once", async () => {
  const { sim, cluster } = await simulateWorkers();
  cluster.apply(machineDeployment({ replicas: 4998 }, "huge"));
  await sim.run("2m");
  expect(conditionOf(cluster.deployments.get("huge"), "Stalled").message).toBe(
    "replicas: the cluster would have 5001 machines, and the limit is 5000",
  );
  expect(cluster.machines.list()).toHaveLength(3);
});

test("under OnDelete, machines of an image that never joins give way to the corrected class", async () => {
  const { sim, cluster } = await simulate();
  const spec = { strategy: { type: "OnDelete" }, template: { spec: { creationTimeout: "1m" } } };
  cluster.apply(machineClass({ providerSpec: { image: images.bad } }), machineDeployment(spec));
  await sim.run("30s");
  cluster.apply(machineClass());
  await sim.converge("5m");
  expect(cluster.instances().map(({ image }) => image)).toEqual([images.first, images.first, images.first]);
});

test("under OnDelete, a machine's place is not filled while its deletion is only on record", async () => {
  const { sim, cluster } = await simulate();
  const deployment = { strategy: { type: "OnDelete" }, template: { spec: { creationTimeout: "1m" } } };
  cluster.apply(machineClass({ providerSpec: { image: images.bad } }), machineDeployment(deployment));
  await sim.run("10s");
  const allow = sim.intercept(async ({ label }, proceed) =>
    /^DELETE .*\/machines\//.test(label) ? { status: 500, body: "not now" } : proceed(),
  );
  cluster.apply(machineClass());
  await sim.run("4m");
  expect(cluster.machines.list()).toHaveLength(3);
  allow();
  await sim.converge();
});

test("a paused rollout does not fill the places of machines that their set has yet to delete", async () => {
  const { sim, cluster } = await simulateWorkers({
    deployment: { replicas: 4, ...rolling({ maxSurge: 1, maxUnavailable: 1 }) },
  });
  const [old] = namesOf(cluster.sets.list());
  const stop = sim.intercept(async (call, proceed) => {
    if (/^DELETE .*\/machines\//.test(call.label)) throw new Error("the old set is stuck");
    return proceed();
  });
  setImage(cluster, images.second);
  await sim.until(() => cluster.sets.get(old).spec.replicas === 2);
  edit(cluster, { paused: true });
  await sim.run("90s");
  expect(cluster.machines.list()).toHaveLength(5);

  stop();
  await sim.converge();
  expect(cluster.machines.list()).toHaveLength(4);
});
