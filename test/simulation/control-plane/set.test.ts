import { expect, test } from "vitest";
import { images, machine } from "../support/index.ts";
import { controlPlaneClass, controlPlaneSet, inDomains, simulateControlPlane, zone } from "./support.ts";

const INDEX = "drover.io/control-plane-index";
const zonesOf = (cluster) =>
  cluster.machines
    .list()
    .toSorted((a, b) => a.metadata.labels[INDEX] - b.metadata.labels[INDEX])
    .map((each) => cluster.instanceOf(each).zone.at(-1))
    .join("");

test("a new image rolls one index at a time, each new voter before the old one goes", async () => {
  const { sim, cluster, set, setImage, settle, changes } = await simulateControlPlane();
  expect(cluster.machines.list().map(({ metadata }) => metadata.ownerReferences[0].kind)).toEqual(
    Array(3).fill("ControlPlaneMachineSet"),
  );
  let most = 0;
  sim.ec2.onInstance(() => {
    most = Math.max(most, cluster.instances().length);
  });
  setImage(images.second);
  await settle();

  expect(changes()).toBe("add promote remove add promote remove add promote remove");
  expect(cluster.instances().map(({ image }) => image)).toEqual(Array(3).fill(images.second));
  expect([most, zonesOf(cluster)]).toEqual([4, "abc"]);
  expect(set().status).toMatchObject({ replicas: 3, readyReplicas: 3, updatedReplicas: 3, unavailableReplicas: 0 });

  const commands = sim.aws.commands.runs().length;
  await sim.run("5m");
  expect(sim.aws.commands.runs()).toHaveLength(commands);
});

test("an Inactive set says what it would do and touches nothing, and rebalances once it is Active", async () => {
  const { sim, cluster, set, condition, launched, settle } = await simulateControlPlane({
    zones: "bbc",
    spec: { state: "Inactive" },
    converge: false,
  });
  expect(condition("Progressing")).toMatchObject({ reason: "Inactive", message: expect.stringMatching(/at index 1/) });
  expect(set().status).toMatchObject({ readyReplicas: 3, updatedReplicas: 2 });
  expect(cluster.machines.list().filter(({ metadata }) => metadata.ownerReferences)).toEqual([]);
  expect([launched(), sim.aws.commands.runs()]).toEqual([[], []]);

  cluster.controlPlanes.patch("cluster", { spec: { state: "Active" } });
  await settle();
  expect([zonesOf(cluster), launched().length]).toEqual(["bac", 1]);
});

test("a failure domain's subnet takes the place of the class's", async () => {
  const template = inDomains(zone("a"), zone("b"), zone("c"));
  const { sim, cluster, launched, settle } = await simulateControlPlane({ template });
  const id = sim.ec2.addSubnet(cluster, { zone: "us-east-1c" });
  cluster.apply(controlPlaneSet({}, inDomains(zone("a"), zone("b"), { subnet: { type: "ID", id } })));
  await settle();
  expect(launched().map(({ subnetId }) => subnetId)).toEqual([id]);
});

test("a new machine gets the user data of its class's Secret, and waits to be joined", async () => {
  const { cluster, hosts, machineOn, launched, settle } = await simulateControlPlane({
    spec: { strategy: { type: "OnDelete" } },
  });
  cluster.secrets.create({ metadata: { name: "setup" }, data: { userData: btoa("#!/bin/sh\necho from-the-secret") } });
  cluster.apply(controlPlaneClass({ bootstrap: { userDataSecretRef: { name: "setup" } } }));
  cluster.machines.delete(machineOn(hosts[0]).metadata.name);
  await settle();
  expect(launched().map(({ userData }) => userData)).toEqual([expect.stringContaining("@CERTIFICATE_KEY@")]);
  expect(launched()[0].userData).toContain("from-the-secret");
});

test("OnDelete replaces only what is deleted, one join at a time, and drains none before its successor votes", async () => {
  const { sim, cluster, hosts, machineOn, launched, setImage, settle, changes, condition } = await simulateControlPlane(
    {
      spec: { strategy: { type: "OnDelete" } },
    },
  );
  setImage(images.second);
  await sim.run("3m");
  expect([launched(), condition("Progressing").reason]).toEqual([[], "WaitingForDeletion"]);

  for (const host of hosts) cluster.machines.delete(machineOn(host).metadata.name);
  await sim.until(() => cluster.nodes.list().some(({ spec }) => spec.unschedulable));
  expect(changes()).toBe("add promote");
  await settle();
  expect(changes()).toBe("add promote remove add promote remove add promote remove");
  expect(zonesOf(cluster)).toBe("abc");
});

test("replacements that never serve are removed and the old machine stays, until Degraded stops them", async () => {
  const { sim, cluster, hosts, launched, setImage, condition, changes } = await simulateControlPlane({
    template: { spec: { creationTimeout: "2m" } },
  });
  setImage(images.bad);
  await sim.until(() => condition("Degraded").status === "True");
  await sim.run("5m");
  expect(condition("Degraded").reason).toBe("ReplacementsFailed");
  expect([launched().length, cluster.instances(), changes()]).toEqual([3, hosts, ""]);

  setImage(images.first);
  await sim.converge();
  expect(cluster.instances()).toEqual(hosts);
});

test("a broken index is replaced before an outdated one", async () => {
  const { sim, cluster, hosts, etcd, setImage } = await simulateControlPlane({
    template: { spec: { healthTimeout: "1m" } },
  });
  cluster.hang(hosts[2], { atOnce: true });
  await sim.run("5s");
  setImage(images.second);
  await sim.until(() => etcd.history.length === 3);
  expect(etcd.history[2]).toBe(`remove ${hosts[2].id}`);
});

test.each([
  [
    "UnmanagedNodes",
    ({ cluster }) =>
      cluster.nodes.create({ metadata: { name: "stray", labels: { "node-role.kubernetes.io/control-plane": "" } } }),
  ],
  [
    "TooManyIndexes",
    ({ cluster }) => cluster.apply({ ...machine(), metadata: { name: "fourth", labels: { role: "control-plane" } } }),
  ],
  ["NoReadyMachines", ({ cluster, hosts }) => hosts.map((host) => cluster.hang(host, { atOnce: true }))],
])("%s makes the set Degraded, and it replaces nothing", async (reason, trouble) => {
  const plane = await simulateControlPlane({ template: { spec: { healthTimeout: "1m" } } });
  trouble(plane);
  plane.setImage(images.second);
  await plane.sim.run("4m");
  expect(plane.condition("Degraded")).toMatchObject({ status: "True", reason });
  expect([plane.launched(), plane.changes()]).toEqual([[], ""]);
});

test.each([
  ["SpotRefused", { providerSpec: { capacityType: "SpotWithFallback" } }],
  ["UnsuitableBootstrap", { bootstrap: { type: "AL2023" } }],
])("a class is refused as %s", async (reason, change) => {
  const { sim, cluster, condition, launched } = await simulateControlPlane();
  cluster.apply(controlPlaneClass(change));
  await sim.run("2m");
  expect([condition("Stalled").reason, launched()]).toEqual([reason, []]);
});

test.each(["Background", "Foreground"])("deleting the set in the %s leaves its machines serving", async (policy) => {
  const { sim, cluster, set, hosts, changes } = await simulateControlPlane();
  cluster.controlPlanes.delete("cluster", { propagationPolicy: policy });
  await sim.until(() => !set());
  await sim.run("20m");
  expect([cluster.instances(), changes()]).toEqual([hosts, ""]);
  expect(cluster.readyNodes().filter(({ spec }) => !spec.unschedulable)).toHaveLength(3);
});

test("under External the set sends no command, and waits for another controller's hook", async () => {
  const lifecycleHooks = { preDrain: [{ name: "quorum", owner: "etcd-operator" }] };
  const spec = { etcd: { management: "External" } };
  const { sim, cluster, etcd, hosts, machineOn, launched, setImage, condition } = await simulateControlPlane({ spec });
  const { name } = machineOn(hosts[0]).metadata;
  cluster.machines.patch(name, { spec: { lifecycleHooks } });
  setImage(images.second);
  await sim.run("5m");
  expect(launched()).toHaveLength(1);
  expect(condition("Progressing").message).toMatch(/quorum \(owned by etcd-operator\)/);

  etcd.members = [];
  cluster.machines.patch(name, { spec: { lifecycleHooks: null } });
  await sim.converge();
  expect([launched().length, sim.aws.commands.runs()]).toEqual([3, []]);
});

test("an in-place upgrade takes one machine at a time, and waits while a member is unhealthy", async () => {
  const { sim, cluster, set, etcd, hosts, launched } = await simulateControlPlane({
    class: { upgrade: { script: "upgrade" } },
  });
  etcd.killed.add(hosts[2]);
  const annotations = { "drover.io/in-place-upgrade-to": "version=1.34.2" };
  cluster.controlPlanes.patch("cluster", { metadata: { annotations } });
  await sim.run("2m");
  expect(set().status.upgrade).toMatchObject({ state: "Held", reason: "MemberUnhealthy", upgradedReplicas: 0 });

  etcd.killed.clear();
  let most = 0;
  await sim.until(() => {
    most = Math.max(most, cluster.nodes.list().filter(({ spec }) => spec.unschedulable).length);
    return set().metadata.annotations["drover.io/in-place-upgrade-status"] === "done";
  });
  expect(cluster.machines.list().map(({ status }) => status.kubeletVersion)).toEqual(Array(3).fill("v1.34.2"));
  expect([most, launched()]).toEqual([1, []]);
});

test("an in-place upgrade waits for a replacement, and then takes the new machine too", async () => {
  const { sim, cluster, set, hosts, changes } = await simulateControlPlane({
    class: { upgrade: { script: "upgrade" } },
  });
  cluster.apply(controlPlaneSet({}, inDomains(zone("a"), zone("b"))));
  await sim.until(() => cluster.machines.list().length === 4);
  const annotations = { "drover.io/in-place-upgrade-to": "version=1.34.2" };
  cluster.controlPlanes.patch("cluster", { metadata: { annotations } });
  await sim.until(() => cluster.machines.list().some(({ status }) => status.upgrade));
  expect([changes(), hosts[2].ended !== undefined]).toEqual(["add promote remove", true]);
  await sim.until(() => set().status.upgrade.state === "Done");
  expect(set().status.upgrade.upgradedReplicas).toBe(3);
});
