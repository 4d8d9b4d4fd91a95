import { expect, test } from "vitest";
import { ANNOTATION, TAINT } from "../../../lib/api/names.ts";
import { adopt } from "../../../lib/cli/adopt/adopt.ts";
import { planAdoption } from "../../../lib/cli/adopt/plan.ts";
import { identify, planRelease } from "../../../lib/cli/release/plan.ts";
import { release } from "../../../lib/cli/release/release.ts";
import { Leases } from "../../../lib/kube/kinds.ts";
import { saved } from "../../unit/cli/support.ts";
import { simulateApp } from "../support/drains.ts";
import { home, images, machineClass, machineDeployment, namesOf, simulate, simulateWorkers } from "../support/index.ts";
import { finish, identity, isCutShort, operate, statesOf, workers } from "./support.ts";

const PAUSED = "drover.io/paused";

/** Two instances that another controller made, with Ready Nodes, and the paused deployment that is to have them. */
async function strangers(deployment = {}) {
  const world = await simulate();
  const { sim, cluster } = world;
  // A simulated kubelet finds its cluster by this tag.
  const instances = [0, 1].map(() =>
    sim.ec2.launch(home, { image: images.second, tags: { "drover.io/cluster": "demo" } }),
  );
  const paused = machineDeployment({ replicas: 2, ...deployment });
  paused.metadata.annotations = { [PAUSED]: "true" };
  cluster.apply(machineClass(), paused);
  await sim.until(() => cluster.readyNodes().length === 2 && cluster.classes.get("general").status.resolved);
  for (const { tags } of instances) delete tags["drover.io/cluster"];
  return { ...world, instances };
}

async function adoptAll({ instances }, operator) {
  const request = { target: workers, instances: instances.map(({ id }) => `aws:///us-east-1/${id}`) };
  await adopt(await planAdoption(request, operator), operator);
}

test("adoption launches, rolls and terminates nothing, wherever it is interrupted", async () => {
  let writes = 0;
  for (let wasCut = true; wasCut; writes++) {
    const world = await strangers();
    const { sim, cluster, instances } = world;
    wasCut = await isCutShort(world, adoptAll(world, operate(world, writes)));
    for (const { id, tags } of instances) {
      if (tags["drover.io/cluster"]) expect(namesOf(cluster.machines.list())).toContain(`workers-${id}`);
    }
    await sim.run("6m");
    await finish(world, adoptAll(world, operate(world)));
    cluster.deployments.patch("workers", { metadata: { annotations: { [PAUSED]: null } } });
    await sim.converge("2m");

    expect(statesOf(world)).toEqual(["running", "running"]);
    expect(cluster.deployments.get("workers").status).toMatchObject({ revision: 1, updatedReplicas: 2 });
    expect(sim.logs.filter(({ level }) => level === "ERROR")).toEqual([]);
  }
  expect(writes).toBeGreaterThan(7);
});

test("an adopted machine is replaced like any other", async () => {
  const world = await strangers();
  const { sim, cluster, instances } = world;
  await finish(world, adoptAll(world, operate(world)));
  cluster.deployments.patch("workers", { metadata: { annotations: { [PAUSED]: null } } });
  await sim.converge();
  cluster.apply(machineClass({ providerSpec: { instanceTypes: ["m5.large"] } }));
  await sim.until(() => instances.every(({ ended }) => ended));
  await sim.converge();
});

const OWN = { key: "own", effect: "PreferNoSchedule" };

/** Both Nodes are tainted and cordoned: the first by Drover, and the second's cordon by a person. */
function markForDisruption({ nodes }) {
  const spec = { unschedulable: true, taints: [OWN, { key: TAINT.outdated, effect: "PreferNoSchedule" }] };
  const [first, second] = namesOf(nodes.list());
  nodes.patch(first, { metadata: { annotations: { [ANNOTATION.disruptionCordon]: "true" } }, spec });
  nodes.patch(second, { spec });
}

function expectUnmarked({ nodes }) {
  const marksOf = ({ metadata, spec }) => [
    spec.taints,
    spec.unschedulable,
    metadata.annotations?.[ANNOTATION.disruptionCordon],
  ];
  expect(nodes.list().map(marksOf)).toEqual([
    [[OWN], undefined, undefined],
    [[OWN, { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" }], true, undefined],
  ]);
}

test("adoption takes an earlier Drover's taint and cordon off the Nodes, and nobody else's", async () => {
  const world = await strangers();
  markForDisruption(world.cluster);
  await finish(world, adoptAll(world, operate(world)));
  expectUnmarked(world.cluster);
});

test("adoption refuses whatever would cost a machine, and changes nothing", async () => {
  const world = await strangers();
  const { cluster, instances } = world;
  const [first] = instances;
  const refusal = (some = instances) => expect(finish(world, adoptAll({ instances: some }, operate(world, 0)))).rejects;
  for (const [tags, expected] of [
    [{ "kubernetes.io/cluster/shop": "1", "kubernetes.io/role/node": "1" }, "--tags 'Key=kubernetes.io/role/node'"],
    [{ "kubernetes.io/role/node": "1" }, "Gardener would terminate it"],
    [{ "aws:autoscaling:groupName": "old" }, "the Auto Scaling group old manages it"],
    [{ "karpenter.sh/nodepool": "default" }, "Karpenter would terminate it"],
    [{ "sigs.k8s.io/cluster-api-provider-aws/cluster/lab": "owned" }, "tagged as Cluster API's"],
    [{ "drover.io/cluster": "other", "drover.io/installation": "drover" }, "belongs to the cluster other"],
  ]) {
    Object.assign(first.tags, tags);
    await refusal().toThrow(expected);
    for (const key of Object.keys(tags)) delete first.tags[key];
  }
  await refusal([first]).toThrow("would launch 1; set its replicas to 1");
  await refusal([{ id: "i-0" }]).toThrow("EC2 shows no such instance");
  cluster.deployments.patch("workers", { spec: { replicas: 1 } });
  await refusal().toThrow("would terminate 1; set its replicas to 2");
  cluster.hang(first, { atOnce: true });
  await refusal().toThrow("is not Ready");
  cluster.deployments.patch("workers", { spec: { replicas: 0 }, metadata: { annotations: { [PAUSED]: null } } });
  await refusal().toThrow("drover.io/paused=true");
});

test("adoption refuses a Node that has only the instance's address, since it would time out", async () => {
  const world = await strangers();
  const { metadata, spec, status } = world.cluster.nodeOf(world.instances[0].id);
  const annotations = { [ANNOTATION.providerID]: spec.providerID };
  world.cluster.nodes.delete(metadata.name);
  world.cluster.nodes.create({ metadata: { name: metadata.name, annotations }, status });
  await expect(finish(world, adoptAll(world, operate(world, 0)))).rejects.toThrow("has it as its providerID");
});

test("the plan warns of what will restart or evict once the deployment acts", async () => {
  const taints = [{ key: "pool", effect: "NoExecute" }];
  const world = await strangers({ maxAge: "24h", template: { spec: { nodeTemplate: { taints } } } });
  world.cluster.deployments.patch("workers", {
    metadata: { annotations: { "drover.io/in-place-upgrade-to": "version=v1.34.2" } },
  });
  const [node] = namesOf(world.cluster.nodes.list());
  world.cluster.nodes.patch(node, {
    metadata: { finalizers: ["example.com/old"], annotations: { "karpenter.sh/do-not-disrupt": "true" } },
  });
  const request = { target: workers, instances: world.instances.map(({ id }) => id) };
  const { warnings } = await finish(world, planAdoption(request, operate(world, 0)));
  expect(warnings.join()).toMatch(
    /has finalizers.*not the class's.*pool:NoExecute.*do-not-disrupt.*maxAge is 24h.*upgrade version=v1.34.2/,
  );
});

test("an adoption whose Nodes turn out to be another cluster's costs no instance, and can be backed out of", async () => {
  const world = await strangers();
  const { sim, cluster, instances } = world;
  const operator = operate(world);
  const plan = await finish(
    world,
    planAdoption({ target: workers, instances: instances.map(({ id }) => id) }, operator),
  );
  for (const instance of instances) cluster.hang(instance);
  for (const name of namesOf(cluster.nodes.list())) cluster.nodes.delete(name);
  await expect(finish(world, adopt(plan, operator))).rejects.toThrow("has not matched");
  const pause = (value) => cluster.deployments.patch("workers", { metadata: { annotations: { [PAUSED]: value } } });
  pause(null);
  await sim.run("40m");
  expect(statesOf(world)).toEqual(["running", "running"]);

  pause("true");
  for (const { tags } of instances) delete tags["drover.io/cluster"];
  for (const name of namesOf(cluster.machines.list())) {
    cluster.machines.patch(name, { metadata: { finalizers: null } });
    cluster.machines.delete(name);
  }
  await sim.run("20m");
  expect([statesOf(world), cluster.machines.list()]).toEqual([["running", "running"], []]);
});

const releaseAll = ({ connection, hosts }) => release(connection, hosts, identity);
const kindsOf = (cluster) => [cluster.deployments, cluster.sets, cluster.machines, cluster.classes, cluster.secrets];

function expectReleased({ sim, cluster }) {
  expect(kindsOf(cluster).flatMap((kind) => kind.list().flatMap(({ metadata }) => metadata.finalizers ?? []))).toEqual(
    [],
  );
  const live = sim.ec2.instances().filter(({ state }) => state !== "terminated");
  expect(
    [...new Set(live.flatMap(({ tags }) => Object.keys(tags)))].filter((key) => /drover|cluster/.test(key)),
  ).toEqual(["kubernetes.io/cluster/demo"]);
}

test("a release leaves every instance running, wherever it is interrupted, and deleting then costs none", async () => {
  let writes = 0;
  for (let wasCut = true; wasCut; writes++) {
    const world = await simulateWorkers({ deployment: { replicas: 1 } });
    const { sim, cluster } = world;
    wasCut = await isCutShort(world, releaseAll(operate(world, writes)));
    const [{ tags }] = sim.ec2.instances();
    if (tags["drover.io/cluster"]) expect(cluster.machines.list()[0].metadata.finalizers).toHaveLength(1);
    await sim.run("2m");
    await finish(world, releaseAll(operate(world)));
    await sim.run("2m");
    expectReleased(world);

    for (const kind of kindsOf(cluster)) for (const name of namesOf(kind.list())) kind.delete(name);
    await sim.run("1m");
    expect([statesOf(world), cluster.machines.list(), cluster.readyNodes().length]).toEqual([["running"], [], 1]);
    expect(sim.logs.filter(({ level }) => level === "ERROR")).toEqual([]);
  }
  expect(writes).toBeGreaterThan(8);
});

test("a release in the middle of a launch takes the new instances too, and nothing is replaced after it", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 1 } });
  const { sim, cluster } = world;
  cluster.deployments.patch("workers", { spec: { replicas: 3 } });
  await sim.until(() => cluster.launches.list().some(({ status }) => status.calls > 0));
  await finish(world, releaseAll(operate(world)));
  await sim.run("2m");
  expectReleased(world);

  sim.ec2.interrupt(sim.ec2.instances()[0].id);
  await sim.run("10m");
  expect(statesOf(world)).toEqual(["terminated", "running", "running"]);
});

test("a release takes Drover's taint and cordon off the Nodes, and warns if it cannot see them", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 2 } });
  world.cluster.reach = "unreachable";
  markForDisruption(world.cluster);
  const { connection, hosts } = operate(world);
  const planFor = (workload) => finish(world, planRelease(connection, hosts, identity, workload));
  expect(await planFor(connection)).toMatchObject({ nodes: namesOf(world.cluster.nodes.list()), warnings: [] });
  const hub = { kube: { list: async () => [] } };
  expect((await planFor(hub)).warnings).toEqual([expect.stringContaining("pass --nodes-context")]);

  await finish(world, releaseAll(operate(world)));
  expectUnmarked(world.cluster);
});

test("a release gives a surged pod back to its ReplicaSet, with Drover gone", async () => {
  const world = await simulateApp({ startSeconds: 600 });
  const { cluster, name } = world;
  const { labels } = cluster.pods.get("web-1").metadata;
  cluster.machines.delete(name);
  await world.surged();
  cluster.reach = "unreachable";
  await finish(world, releaseAll(operate(world)));
  const { metadata } = cluster.pods.get("web-1");
  expect([metadata.labels, metadata.ownerReferences]).toEqual([
    labels,
    [expect.objectContaining({ kind: "ReplicaSet" })],
  ]);
});

test("without its Lease, a release refuses a name that the instances contradict, and the wrong namespace", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 1 } });
  world.cluster.reach = "unreachable";
  const { connection, hosts } = operate(world);
  await finish(
    world,
    connection.kube.get(Leases, "drover").then((lease) => connection.kube.delete(Leases, lease)),
  );
  await expect(finish(world, planRelease(connection, hosts, { ...identity, cluster: "prod" }))).rejects.toThrow(
    "instances of the cluster demo of drover, and none of prod",
  );
  expect(await finish(world, planRelease(connection, hosts, identity))).toMatchObject({ warnings: [] });

  const clusters = [{ name: "demo", ...home, access: { eks: { name: "demo" } }, nodeRoles: ["nodes"] }];
  const flags = { config: saved(JSON.stringify({ name: "drover", ...home, clusters })), cluster: "demo" };
  expect(await finish(world, identify(connection, flags))).toEqual(identity);
  const elsewhere = { ...connection, namespace: "default", kube: connection.kube.in("default") };
  await expect(finish(world, identify(elsewhere, flags))).rejects.toThrow("pass -n drover");
  const { warnings } = await finish(world, planRelease(elsewhere, hosts, identity));
  expect(warnings).toEqual([expect.stringContaining("this is the wrong --context")]);
});

test("a release frees what is stuck in deletion with Drover gone", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 2 } });
  const { sim, cluster } = world;
  cluster.reach = "unreachable";
  cluster.deployments.delete("workers", { propagationPolicy: "Foreground" });
  await sim.run("5m");
  await finish(world, releaseAll(operate(world)));
  cluster.reach = "up";
  await sim.run("20m");
  expect([statesOf(world), cluster.deployments.list(), cluster.machines.list()]).toEqual([
    ["running", "running"],
    [],
    [],
  ]);
});
