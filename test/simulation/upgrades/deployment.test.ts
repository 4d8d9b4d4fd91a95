import { expect, test } from "vitest";
import { ask as askOf } from "../../../sandbox/simulation/topics/upgrades/requests.ts";
import { conditionOf, images, namesOf } from "../support/index.ts";
import { fleet } from "./support.ts";

const [OLD, NEW, NEWER] = ["v1.34.1", "v1.34.2", "v1.34.3"];
const ids = (cluster) => cluster.instances().map(({ id }) => id);
const machineOn = (cluster, { providerID }) =>
  cluster.machines.list().find(({ spec }) => spec.providerID === providerID);
const tainted = (cluster) =>
  cluster.nodes.list().filter(({ spec }) => spec.taints?.some(({ key }) => key === "drover.io/upgrading"));
const scale = (cluster, replicas) => cluster.deployments.patch("workers", { spec: { replicas } });
const changeImage = (cluster) => cluster.classes.patch("general", { spec: { providerSpec: { image: images.second } } });

test.each([
  [0, 1],
  ["50%", 2],
])("a maxUnavailable of %s upgrades %i at a time, in order, and replaces none", async (maxUnavailable, atOnce) => {
  const world = await fleet({ replicas: 4, strategy: { rollingUpdate: { maxUnavailable } } });
  const { sim, cluster, ask, runs, cordoned, annotation, events, versions } = world;
  const before = ids(cluster);
  let most = 0;
  cluster.api.store.onChange(() => {
    most = Math.max(most, cordoned().length);
  });
  ask("version=1.34.2");
  await sim.converge();

  expect([most, ids(cluster), versions()]).toEqual([atOnce, before, Array(4).fill(NEW)]);
  const first = runs()
    .slice(0, atOnce)
    .map(({ instance }) => machineOn(cluster, instance));
  expect(namesOf(first).sort()).toEqual(namesOf(cluster.machines.list()).sort().slice(0, atOnce));
  expect(["to", "status", "release"].map(annotation)).toEqual(["version=1.34.2", "done", "version=1.34.2"]);
  expect(events()).toEqual(["InProgress", "Done"]);

  // A standing request that is done costs nothing, and making it again runs nothing.
  await sim.run("5s");
  const writes = sim.callsTo("PATCH /apis/drover.io").length;
  await sim.run("2m");
  expect(sim.callsTo("PATCH /apis/drover.io")).toHaveLength(writes);
  for (const request of [null, "version=1.34.2"]) {
    ask(request);
    await sim.run("5s");
    expect([annotation("status"), runs().length]).toEqual(["done", 4]);
  }
});

test("it reaches the machines of every set", async () => {
  const { sim, cluster, ask, versions } = await fleet({ replicas: 1, strategy: { type: "OnDelete" } });
  changeImage(cluster);
  await sim.run("10s");
  scale(cluster, 2);
  await sim.converge();
  ask("version=1.34.2");
  await sim.converge();
  expect([cluster.sets.list().map(({ spec }) => spec.replicas), versions()]).toEqual([
    [1, 1],
    [NEW, NEW],
  ]);
});

test("a failure halts it and is named, and a corrected request resumes it", async () => {
  const { sim, cluster, ask, runs, object, annotation, versions, events } = await fleet();
  sim.aws.setFault("fail-upgrades", true);
  ask("version=1.34.2");
  await sim.run("3m");
  sim.aws.setFault("fail-upgrades", false);
  await sim.run("2m");

  const [instance, ...others] = new Set(runs().map((run) => run.instance));
  const message = expect.stringMatching(`${machineOn(cluster, instance).metadata.name}.*code 1: fail-upgrades is on`);
  expect([others, annotation("status"), versions()]).toEqual([[], "failed", [OLD, OLD, OLD]]);
  expect(conditionOf(object(), "Stalled")).toMatchObject({ status: "True", reason: "CommandFailed", message });
  expect(
    cluster.events("InPlaceUpgradeFailed").filter(({ involvedObject }) => involvedObject.name === "workers"),
  ).toMatchObject([{ type: "Warning", message }]);

  ask("version=1.34.3");
  await sim.converge();
  expect([versions(), events()]).toEqual([
    [NEWER, NEWER, NEWER],
    ["InProgress", "Failed", "InProgress", "Done"],
  ]);
});

test("health waits for the upgrade; and replacing the machine that it broke does not lift the halt", async () => {
  const world = await fleet({ replicas: 2, template: { spec: { healthTimeout: "20s" } } }, { timeout: "3m" });
  const { sim, cluster, ask, runs, upgrade, versions } = world;
  ask("version=1.34.2");
  await sim.until(() => runs().length > 0);
  const [{ instance }] = runs();
  cluster.hang(instance, { atOnce: true });
  await sim.run("170s");
  expect([machineOn(cluster, instance).status.phase, sim.ec2.instances().length]).toEqual(["Upgrading", 2]);

  await sim.until(() => instance.state === "terminated");
  await sim.run("3m");
  expect([upgrade().reason, runs().length, versions(), tainted(cluster)]).toEqual(["NotVerified", 1, [OLD, OLD], []]);
});

test("a bad request fails on the deployment, and no machine hears of it", async () => {
  const { sim, cluster, ask, upgrade } = await fleet({ replicas: 1 });
  const machines = cluster.machines.list();
  for (const [request, reason] of [
    ["", "InvalidRequest"],
    ["version=1.33.0", "Downgrade"],
    ["version=2.0.0", "SkipsMinorVersion"],
  ]) {
    ask(request);
    await sim.run("3s");
    expect(upgrade()).toMatchObject({ state: "Failed", reason });
  }
  expect(cluster.machines.list()).toEqual(machines);
});

test("a request in the template, where no budget would hold it, is refused", async () => {
  const { sim, cluster, runs } = await fleet({ replicas: 1 });
  const annotations = { "drover.io/in-place-upgrade-to": "version=1.34.2" };
  cluster.deployments.patch("workers", { spec: { template: { metadata: { annotations } } } });
  await sim.run("20s");
  expect([cluster.machines.list()[0].status.upgrade.message, runs()]).toEqual([
    expect.stringMatching(/in the template/),
    [],
  ]);
});

test("a machine's own request is neither undone nor removed", async () => {
  const { sim, cluster, ask, versions, upgrade, runs } = await fleet({ replicas: 2 });
  const [own] = namesOf(cluster.machines.list());
  askOf(cluster.machines, own, "version=1.34.3");
  ask("version=1.34.2");
  await sim.converge();
  expect([versions(), upgrade().message]).toEqual([[NEW, NEWER], expect.stringContaining(own)]);

  askOf(cluster.machines, own, null);
  await sim.run("10s");
  await sim.converge("5s");
  expect([upgrade().state, runs().length]).toEqual(["Done", 2]);
});

test("a cancel lets the machine in flight finish, even from its drain", async () => {
  const { sim, cluster, ask, versions, cordoned, annotation, events } = await fleet({ replicas: 2 });
  const workload = cluster.runWorkload({ replicas: 2, minAvailable: 2 });
  await sim.run("5s");
  ask("version=1.34.2");
  await sim.until(() => cordoned().length > 0);
  ask(null);
  await sim.run("20s");
  workload.setMinAvailable(1);
  await sim.converge();
  expect([versions(), annotation("status"), annotation("release")]).toEqual([[OLD, NEW], undefined, undefined]);
  expect(events()).toEqual(["InProgress", "Cancelled"]);
});

test("a later machine registers tainted, and takes no pod until it is at the release; a newer template wins", async () => {
  const { sim, cluster, ask, versions, upgrade, runs, annotation } = await fleet({ replicas: 1 });
  ask("version=1.34.2");
  await sim.converge();
  const served = new Set();
  cluster.api.store.onChange(({ resource, object: { spec, status } }) => {
    if (resource.kind === "Node" && !spec.taints?.length) served.add(status.nodeInfo.kubeletVersion);
  });
  const [first] = ids(cluster);
  scale(cluster, 2);
  await sim.converge();
  expect([[...served], versions(), ids(cluster)[0], cluster.sets.list().length]).toEqual([[NEW], [NEW, NEW], first, 1]);

  changeImage(cluster);
  await sim.until(() => cluster.instances().every(({ image }) => image === images.second));
  await sim.converge();
  expect([upgrade().state, runs().length, versions(), annotation("to")]).toEqual([
    "Superseded",
    2,
    [OLD, OLD],
    "version=1.34.2",
  ]);
  expect(cluster.instances().filter(({ userData }) => userData.includes("drover.io/upgrading"))).toEqual([]);
});

test("while a request has failed, a new machine joins at the last release", async () => {
  const { sim, cluster, ask, reaches, versions } = await fleet({ replicas: 1 });
  ask("version=1.34.2");
  await sim.converge();
  ask("version=1.35.0");
  await reaches("Failed");
  scale(cluster, 2);
  await sim.run("1m");
  expect([versions(), tainted(cluster)]).toEqual([[NEW, NEW], []]);
});

test("a cancel lifts the taint of a machine that is still booting", async () => {
  const { sim, cluster, ask, versions } = await fleet({ replicas: 1 });
  ask("version=1.34.2");
  await sim.converge();
  scale(cluster, 2);
  await sim.until(() => cluster.machines.list().filter(({ spec }) => spec.providerID).length === 2);
  ask(null);
  await sim.converge("30s");
  expect([cluster.instances()[1].userData, versions()]).toEqual([expect.stringContaining("upgrading"), [OLD, NEW]]);
});

test("a request that comes with a new template waits for the roll, and then applies", async () => {
  const { sim, cluster, ask, versions, runs } = await fleet({ replicas: 2 });
  changeImage(cluster);
  ask("version=1.34.2");
  await sim.converge();
  expect([versions(), runs().map(({ instance }) => instance.image)]).toEqual([
    [NEW, NEW],
    [images.second, images.second],
  ]);
});

test("it waits for the maintenance window, and for spec.paused", async () => {
  const maintenanceWindows = [{ schedule: "5 0 * * *", duration: "10m" }];
  const { sim, cluster, ask, runs, object } = await fleet({ replicas: 1, maintenanceWindows });
  ask("version=1.34.2");
  await sim.run("3m");
  expect(conditionOf(object(), "Upgrading")).toMatchObject({
    reason: "OutsideMaintenanceWindow",
    message: expect.stringMatching(/T00:05/),
  });
  cluster.deployments.patch("workers", { spec: { paused: true } });
  await sim.run("3m");
  expect([conditionOf(object(), "Upgrading").reason, runs()]).toEqual(["Paused", []]);
  cluster.deployments.patch("workers", { spec: { paused: false } });
  await sim.converge("1m");
  expect(runs()).toHaveLength(1);
});

test("an unhealthy machine uses up the budget", async () => {
  const { sim, cluster, ask, runs, upgrade } = await fleet({ replicas: 2 });
  const [sick] = cluster.instances();
  cluster.hang(sick, { atOnce: true });
  await sim.run("5s");
  ask("version=1.34.2");
  await sim.run("2m");
  expect([upgrade().reason, runs()]).toEqual(["WaitingForMachines", []]);
  cluster.recover(sick);
  await sim.converge("40s");
});
