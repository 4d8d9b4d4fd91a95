import { expect, test } from "vitest";
import { Secrets } from "../../../lib/kube/kinds.ts";
import { never } from "../../../sandbox/simulation/crashes.ts";
import { addMember } from "../../../sandbox/simulation/topics/control-plane/etcd.ts";
import { connectionReset, images } from "../support/index.ts";
import { controlPlaneSet, inDomains, simulateControlPlane, zone } from "./support.ts";

const moveOutOfC = (cluster) => cluster.apply(controlPlaneSet({}, inDomains(zone("a"), zone("b"))));
const actionsOn = (sim, instance) =>
  sim.aws.commands
    .runs()
    .filter((run) => run.instance === instance)
    .map(({ key }) => key.split("-")[1]);

test.each(["stop", "terminate"])("after a %s, the dead member is removed first, unattended", async (end) => {
  const { sim, cluster, hosts, changes, settle } = await simulateControlPlane();
  sim.ec2[end](hosts[0].id);
  await settle();
  expect(changes()).toBe("remove add promote");
  expect(cluster.instances().map(({ zone }) => zone.at(-1))).toEqual(["b", "c", "a"]);
});

test("a member that dies under a Ready Node is noticed and replaced, and one that comes back in time stays", async () => {
  const { sim, cluster, hosts, etcd, condition, changes } = await simulateControlPlane({
    template: { spec: { healthTimeout: "2m" } },
  });
  const isNoticed = () => condition("EtcdHealthy").reason === "MemberUnhealthy";
  etcd.killed.add(hosts[1]);
  await sim.until(isNoticed, "12m");
  etcd.killed.clear();
  await sim.converge();
  expect(cluster.instances()).toEqual(hosts);

  etcd.killed.add(hosts[1]);
  await sim.until(isNoticed, "12m");
  await sim.converge();
  expect([changes(), etcd.history[0]]).toEqual(["remove add promote", `remove ${hosts[1].id}`]);
});

test("the certificates are withdrawn when a join is called off between their upload and its start", async () => {
  const { sim, cluster, hosts, set, launched } = await simulateControlPlane();
  const certificates = () => cluster.api.collection(Secrets, "kube-system").get("kubeadm-certs");
  moveOutOfC(cluster);
  await sim.until(certificates);
  cluster.controlPlanes.patch("cluster", { spec: controlPlaneSet({}, inDomains(...[..."abc"].map(zone))).spec });
  cluster.machines.delete(set().status.etcd.operation.machine);
  await sim.until(() => launched()[0].ended);
  expect(actionsOn(sim, launched()[0])).not.toContain("join");
  expect([certificates(), cluster.instances()]).toEqual([undefined, hosts]);
});

test("certificates that cannot be withdrawn when their join ends are withdrawn later", async () => {
  const { sim, cluster, set } = await simulateControlPlane();
  const certificates = () => cluster.api.collection(Secrets, "kube-system").get("kubeadm-certs");
  const lift = sim.intercept(({ label }, proceed) =>
    label.includes("kubeadm-certs") ? Promise.reject(connectionReset()) : proceed(),
  );
  moveOutOfC(cluster);
  await sim.until(certificates);
  await sim.converge();
  expect(certificates()).toBeDefined();
  lift();
  await sim.until(() => !certificates() && !set().status.etcd.mustRevoke, "12m");
});

test("a host gets only the variables that its script reads, whatever the status says", async () => {
  const { sim, cluster, set, hosts, machineOn } = await simulateControlPlane();
  const command = {
    action: "observe",
    machine: machineOn(hosts[0]).metadata.name,
    providerID: hosts[0].providerID,
    variables: { PATH: "/tmp", DROVER_ROOT: "/tmp" },
    key: "etcd-observe-edited",
    basis: "",
    decidedAt: set().status.etcd.observedAt,
  };
  cluster.controlPlanes.patchStatus("cluster", { etcd: { command } });
  const sent = () => sim.aws.commands.runs().find(({ key }) => key === command.key);
  await sim.until(sent, "2m");
  expect(sent().variables).toEqual({});
});

test("a set that is Degraded from the start adopts nothing, and still guards the members that it selects", async () => {
  const { sim, cluster, hosts, machineOn, condition, changes } = await simulateControlPlane({
    spec: { state: "Inactive" },
    converge: false,
  });
  cluster.nodes.create({ metadata: { name: "stray", labels: { "node-role.kubernetes.io/control-plane": "" } } });
  cluster.controlPlanes.patch("cluster", { spec: { state: "Active" } });
  await sim.run("10s");
  expect([condition("Degraded").status, machineOn(hosts[0]).metadata.ownerReferences]).toEqual(["True", undefined]);
  cluster.machines.delete(machineOn(hosts[0]).metadata.name);
  await sim.run("3m");
  expect([hosts[0].state, changes()]).toEqual(["running", ""]);

  cluster.nodes.delete("stray");
  await sim.until(() => hosts[0].ended);
  expect(changes()).toBe("add promote remove");
});

test("two dead members of five are both removed, and replaced one after the other", async () => {
  const { sim, hosts, changes, settle } = await simulateControlPlane({ zones: "abcab", spec: { replicas: 5 } });
  for (const { id } of hosts.slice(0, 2)) sim.ec2.stop(id);
  await settle();
  expect(changes()).toBe("remove remove add promote add promote");
});

test("a member that dies in the middle of another's replacement is dealt with first", async () => {
  const { sim, cluster, hosts, etcd } = await simulateControlPlane();
  moveOutOfC(cluster);
  await sim.until(() => cluster.machines.list().length === 4);
  sim.ec2.terminate(hosts[1].id);
  await sim.converge();
  expect(etcd.history[0]).toBe(`remove ${hosts[1].id}`);
  expect(cluster.instances().filter(({ zone }) => zone === "us-east-1c")).toEqual([]);
});

test("no old voter leaves while the new member is a learner, though its Node is Ready", async () => {
  const { sim, cluster, hosts, etcd, machineOn, launched, changes } = await simulateControlPlane();
  etcd.joinMs = 400_000;
  moveOutOfC(cluster);
  await sim.until(() => cluster.readyNodes().length === 4);
  await sim.run("4m");
  expect(machineOn(launched()[0]).status.phase).toBe("Provisioning");
  expect([changes(), machineOn(hosts[2]).metadata.deletionTimestamp]).toEqual(["add", undefined]);
  await sim.converge();
  expect(changes()).toBe("add promote remove");
});

test("a machine enters its target group only once it votes, and the old one leaves before its drain", async () => {
  const { sim, cluster, etcd, hosts, machineOn, launched } = await simulateControlPlane({
    spec: { strategy: { type: "OnDelete" } },
  });
  const arn = sim.ec2.seeded().targetGroupArn;
  cluster.classes.patch("control-plane", { spec: { providerSpec: { targetGroups: [{ type: "ARN", arn }] } } });
  etcd.joinMs = 60_000;
  await sim.run("5s");
  cluster.machines.delete(machineOn(hosts[0]).metadata.name);
  await sim.until(() => sim.callsTo("RegisterTargets").length > 0);
  expect(etcd.history).toEqual([`add ${launched()[0].id}`, `promote ${launched()[0].id}`]);

  await sim.converge();
  cluster.machines.delete(machineOn(launched()[0]).metadata.name);
  await sim.until(() => sim.callsTo("DeregisterTargets").length > 0);
  expect(machineOn(launched()[0]).status.deletion.drainedAt).toBeUndefined();
  expect(etcd.history.at(-1)).toBe(`promote ${launched()[1].id}`);
});

test("a revert fences the machine that is still joining, and removes its nameless member before it is terminated", async () => {
  const { sim, cluster, hosts, etcd, launched, setImage, changes } = await simulateControlPlane();
  etcd.joinMs = 200_000;
  setImage(images.second);
  await sim.until(() => changes() === "add");
  setImage(images.first);
  await sim.until(() => launched()[0].ended);
  expect([changes(), actionsOn(sim, launched()[0]).slice(-2)]).toEqual(["add remove", ["join", "fence"]]);
  await sim.converge();
  expect(cluster.instances()).toEqual(hosts);
});

test("a member that a cancelled joiner adds at the last moment is removed after its termination", async () => {
  const { sim, cluster, etcd, launched, setImage, changes } = await simulateControlPlane();
  etcd.joinMs = 3_000_000;
  setImage(images.second);
  await sim.until(() => actionsOn(sim, launched()[0]).includes("join"));
  const [joiner] = launched();
  sim.aws.commands.disconnect(joiner.id);
  setImage(images.first);
  await sim.until(() => cluster.machines.list().some(({ spec }) => spec.class && !spec.lifecycleHooks?.preTerminate));
  addMember(etcd, joiner, true);
  await sim.converge();
  expect([changes(), joiner.ended !== undefined]).toEqual(["add remove", true]);
});

test.each(["stuck", "forgotten"])("a learner that is %s is removed, and a new machine is tried", async (fate) => {
  const { sim, cluster, etcd, changes } = await simulateControlPlane();
  etcd.learners = fate;
  moveOutOfC(cluster);
  await sim.until(() => changes() === "add remove");
  etcd.learners = "promoted";
  await sim.converge();
  expect(changes()).toBe("add remove add promote remove");
  expect(cluster.events("CancellingJoin")).toHaveLength(1);
});

test("a joiner that loses its hooks to an apply, and whose join is then cancelled, is still replaced", async () => {
  const { sim, cluster, etcd, changes } = await simulateControlPlane();
  etcd.learners = "stuck";
  moveOutOfC(cluster);
  await sim.until(() => changes() === "add");
  cluster.machines.patch(cluster.controlPlanes.get("cluster").status.etcd.operation.machine, {
    spec: { lifecycleHooks: null },
  });
  await sim.until(() => changes() === "add remove");
  etcd.learners = "promoted";
  await sim.converge();
  expect(changes()).toBe("add remove add promote remove");
});

test("a member that is already removed counts as removed, when the step that sent the command has died", async () => {
  const { sim, cluster, changes, settle } = await simulateControlPlane();
  const stop = sim.intercept(async (call, proceed) => {
    const answer = await proceed();
    if (!call.aws?.input.Comment?.startsWith("etcd-remove")) return answer;
    stop();
    call.invocation.kill();
    return never();
  });
  moveOutOfC(cluster);
  await settle();
  expect(changes()).toBe("add promote remove");
  expect(sim.callsTo("SendCommand").filter(({ input }) => input.Comment.startsWith("etcd-remove"))).toHaveLength(2);
});

test("with the quorum lost it says so and does nothing, whatever is deleted, and all is well once they start", async () => {
  const { sim, cluster, hosts, machineOn, launched, condition, changes } = await simulateControlPlane({
    template: { spec: { healthTimeout: "1m", drainTimeout: "1m" } },
  });
  for (const { id } of hosts.slice(0, 2)) sim.ec2.stop(id);
  await sim.run("2m");
  const { name } = machineOn(hosts[0]).metadata;
  cluster.machines.patch(name, { metadata: { annotations: { "drover.io/force-delete": "true" } } });
  cluster.machines.delete(name);
  await sim.run("20m");
  expect(condition("Stalled")).toMatchObject({ status: "True", reason: "QuorumLost" });
  expect([changes(), hosts.map(({ state }) => state)]).toEqual(["", ["stopped", "stopped", "running"]]);
  expect(machineOn(hosts[1]).metadata.deletionTimestamp).toBeUndefined();
  expect(launched()).toEqual([]);

  sim.ec2.start(hosts[1].id);
  await sim.converge();
  expect(hosts[1].state).toBe("running");
});

test("where etcd cannot be observed it says so, and keeps a stopped member", async () => {
  const { sim, hosts, machineOn, condition, changes } = await simulateControlPlane();
  const reconnect = hosts.slice(1).map(({ id }) => sim.aws.commands.disconnect(id));
  sim.ec2.stop(hosts[0].id);
  await sim.run("10m");
  expect(condition("Stalled")).toMatchObject({ reason: "EtcdUnobservable", message: expect.stringMatching(/SSM/) });
  expect([changes(), machineOn(hosts[0]).metadata.deletionTimestamp]).toEqual(["", undefined]);

  reconnect[1]();
  await sim.converge();
  expect(changes()).toBe("remove add promote");
});

test("a stopped member whose Machine and Node were forced away is not collected as an orphan", async () => {
  const { sim, cluster, hosts, machineOn, condition } = await simulateControlPlane({
    spec: { strategy: { type: "OnDelete" } },
  });
  const { name } = machineOn(hosts[0]).metadata;
  sim.ec2.stop(hosts[0].id);
  cluster.nodes.delete(hosts[0].privateDnsName);
  cluster.machines.delete(name);
  cluster.machines.patch(name, { metadata: { finalizers: null } });
  await sim.run("25m");
  expect([hosts[0].state, condition("Stalled").reason]).toEqual(["stopped", "UnknownMember"]);
});
