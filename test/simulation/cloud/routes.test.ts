import { expect, it } from "vitest";
import { ConfigMaps } from "../../../lib/kube/kinds.ts";
import { awsError, conditionOf, home } from "../support/index.ts";
import { addNode, cloudWrites, simulateCloud } from "./support.ts";

const TAGS = { "kubernetes.io/cluster/demo": "owned" };
const routesOf = (table) => Object.fromEntries([...table.routes].map(([cidr, { target }]) => [cidr, target]));
const put = (table, cidr, target) => table.routes.set(cidr, { target, visibleAt: 0 });
const network = (cluster, host) => conditionOf(cluster.nodeOf(host), "NetworkUnavailable");

it("routes each pod CIDR in every tagged table, and then writes nothing", async () => {
  const { sim, cluster, site } = await simulateCloud({ hosts: 2 });
  const tables = [sim.aws.network.routeTables(home)[0], sim.aws.network.addRouteTable(home, TAGS)];
  const untagged = sim.aws.network.addRouteTable(home, { "kubernetes.io/cluster/other": "owned" });
  await sim.converge();

  for (const host of site.hosts) {
    const { spec, status } = cluster.nodeOf(host);
    expect(tables.map((table) => routesOf(table)[spec.podCIDR])).toEqual([host.id, host.id]);
    expect(host.sourceDestCheck).toBe(false);
    expect(network(cluster, host)).toMatchObject({ status: "False", reason: "RouteCreated" });
    expect(status.conditions.every(({ lastHeartbeatTime }) => lastHeartbeatTime)).toBe(true);
  }
  expect(untagged.routes.size).toBe(2);
  const writes = cloudWrites(sim);
  await sim.run("3m");
  expect(cloudWrites(sim)).toEqual(writes);
});

it("deletes a route with its node, and sweeps the blackholes that no event announced", async () => {
  const { sim, cluster, site, host } = await simulateCloud({ hosts: 2 });
  const [table] = sim.aws.network.routeTables(home);
  sim.ec2.terminate(host.id);
  await sim.until(() => sim.aws.state().routes.length === 1, "10s");

  for (let i = 100; i < 140; i++) put(table, `10.244.${i}.0/24`, `i-00000000000000${i}`);
  await sim.run("70s");
  const destination = cluster.nodeOf(site.hosts[1]).spec.podCIDR;
  expect(sim.aws.state().routes).toEqual([
    { table: table.id, destination, instance: site.hosts[1].id, state: "active" },
  ]);
});

it("keeps the route of a stopped node, and turns a reused CIDR to its new node", async () => {
  const { sim, cluster, site, host } = await simulateCloud();
  sim.ec2.stop(host.id);
  await sim.run("3m");
  expect(sim.aws.state().routes).toMatchObject([{ instance: host.id, state: "blackhole" }]);

  cluster.losesWatchEvents = true;
  cluster.nodes.delete(host.privateDnsName);
  const next = site.addHost();
  await sim.converge();
  expect(sim.aws.state().routes).toMatchObject([{ destination: "10.244.0.0/24", instance: next.id }]);
});

it("keeps the route of a Node that has no providerID yet", async () => {
  const { sim, cluster } = await simulateCloud({ loops: "route", hosts: 0 });
  const [table] = sim.aws.network.routeTables(home);
  const host = sim.ec2.launch(home, { tags: TAGS });
  addNode(cluster, host.privateDnsName, { podCIDR: "10.244.7.0/24" });
  put(table, "10.244.7.0/24", host.id);
  await sim.run("3m");
  expect(routesOf(table)["10.244.7.0/24"]).toBe(host.id);

  sim.ec2.terminate(host.id);
  await sim.until(() => !table.routes.has("10.244.7.0/24"), "3m");
});

it("touches only its own routes, wholly inside the cluster's CIDR", async () => {
  const { sim, cluster, told } = await simulateCloud({ hosts: 0 });
  const [table] = sim.aws.network.routeTables(home);
  const [appliance, dead] = [sim.ec2.launch(home), "i-00000000000000001"];
  put(table, "10.244.0.0/15", dead);
  put(table, "192.168.0.0/24", dead);
  put(table, "10.244.200.0/24", "vgw-0a1b2c3d");
  put(table, "10.244.201.0/24", appliance.id);
  const before = routesOf(table);
  const hosts = ["10.245.0.0/24", "10.244.201.0/24"].map((podCIDR) => {
    const host = sim.ec2.launch(home, { tags: TAGS });
    addNode(cluster, host.privateDnsName, { providerID: host.providerID, podCIDR });
    return host;
  });
  await sim.run("3m");

  expect(routesOf(table)).toEqual(before);
  expect(hosts.map((host) => network(cluster, host).status)).toEqual(["True", "True"]);
  expect(told("FailedToCreateRoute").sort()).toEqual([
    "10.245.0.0/24 is outside the cluster's pod networks, 10.244.0.0/16",
    `${table.id} has somebody else's route to 10.244.201.0/24`,
  ]);
});

it("keeps pods off a node whose route is refused, but not for a throttle", async () => {
  const { sim, cluster, site } = await simulateCloud({ hosts: 0 });
  let error = awsError("RequestLimitExceeded", "injected", 503);
  const stop = sim.intercept((call, proceed) => (call.label === "ec2:CreateRoute" ? Promise.reject(error) : proceed()));
  const host = site.addHost();
  await sim.run("30s");
  expect(network(cluster, host)).toBeUndefined();

  error = awsError("RouteLimitExceeded", "The table is full");
  await sim.run("70s");
  expect(network(cluster, host)).toMatchObject({ status: "True", message: expect.stringContaining("table is full") });
  stop();
  await sim.converge("2m");
});

it("guesses no pod network, and takes it from kubeadm or from drover.yaml", async () => {
  const { sim, cluster, site, told, reconfigure } = await simulateCloud({ hosts: 0 });
  const maps = cluster.api.collection(ConfigMaps, "kube-system");
  maps.patch("kube-proxy", { data: { "config.conf": "clusterCIDR: 0.0.0.0/0" } });
  site.addHost();
  await sim.run("2m");
  expect(cloudWrites(sim)).toEqual([]);
  expect(told("FailedToCreateRoute")).toEqual([expect.stringContaining("set podCIDRs")]);

  const ClusterConfiguration = "networking:\r\n  podSubnet: fd00::/56, 10.244.0.0/16\r\n";
  maps.create({ metadata: { name: "kubeadm-config" }, data: { ClusterConfiguration } });
  await sim.converge("2m");

  maps.delete("kubeadm-config");
  reconfigure({ podCIDRs: ["10.244.0.0/16"] });
  site.addHost();
  await sim.converge("2m");
  expect(sim.aws.state().routes).toHaveLength(2);
});
