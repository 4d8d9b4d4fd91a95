import { describe, expect, it } from "vitest";
import { comeToRest } from "../../../sandbox/simulation/ending.ts";
import { awsError, conditionOf, home, machineClass, machineDeployment } from "../support/index.ts";
import { balancedService, cloudWrites, simulateCloud } from "./support.ts";

const FINALIZER = "service.kubernetes.io/load-balancer-cleanup";
const CERTIFICATE = "arn:aws:acm:us-east-1:111111111111:certificate/web";
const annotated = (values) =>
  Object.fromEntries(
    Object.entries(values).map(([key, value]) => [`service.beta.kubernetes.io/aws-load-balancer-${key}`, value]),
  );
const port = (number, protocol = "TCP") => ({
  name: `p${number}-${protocol}`,
  protocol,
  port: number,
  nodePort: 30_000 + number,
});

async function withService(spec = {}, annotations = {}, options = {}) {
  const world = await simulateCloud(options);
  const { sim, cluster, site } = world;
  cluster.apply(balancedService(spec, annotated(annotations)));
  await sim.run("10s");
  const rulesOf = (index) =>
    sim.aws.network
      .securityGroups(home)
      [index]?.rules.map(({ protocol, from, source }) => `${protocol} ${from} ${source.replace(/^sg-.*/, "nlb")}`)
      .sort();
  return {
    ...world,
    service: () => site.services.get("web"),
    condition: () => conditionOf(site.services.get("web"), "drover.io/LoadBalancerReady"),
    balancer: () => [...sim.aws.network.balancing(home).balancers.values()][0],
    targets: () => sim.aws.state().loadBalancers[0].listeners[0].targets,
    nodeRules: () => rulesOf(0),
    clientRules: () => rulesOf(1),
    /** Load balancers, target groups and security groups, besides those that the account starts with. */
    parts() {
      const { balancers, groups } = sim.aws.network.balancing(home);
      return [balancers.size, groups.size - 1, sim.aws.network.securityGroups(home).length - 1];
    },
    async edit(patch) {
      site.services.patch("web", patch);
      await sim.run("15s");
    },
  };
}

describe("a Service of Drover's class", () => {
  it("gets a public NLB in every zone, an address and a finalizer, and then costs no write", async () => {
    const { sim, host, service, balancer, targets, clientRules, nodeRules } = await withService();
    expect(balancer().scheme).toBe("internet-facing");
    expect(balancer().mappings).toHaveLength(3);
    expect(service().status.loadBalancer.ingress).toEqual([{ hostname: balancer().hostname }]);
    expect(service().metadata.finalizers).toEqual([FINALIZER]);
    expect([targets(), clientRules(), nodeRules()]).toEqual([[host.id], ["tcp 80 0.0.0.0/0"], ["tcp 30080 nlb"]]);

    const [writes, version] = [cloudWrites(sim), service().metadata.resourceVersion];
    await sim.run("11m");
    expect([cloudWrites(sim), service().metadata.resourceVersion]).toEqual([writes, version]);
  });

  it("carries TCP, UDP, both on one port, and TLS", async () => {
    const ports = [port(80), port(443), port(53), port(53, "UDP"), port(514, "UDP")];
    const { balancer, nodeRules } = await withService({ ports }, { "ssl-cert": CERTIFICATE, "ssl-ports": "443" });
    const listeners = balancer().listeners.toSorted((a, b) => a.port - b.port);
    expect(
      listeners.map(({ port, protocol, group, certificate }) => [port, protocol, group.protocol, certificate]),
    ).toEqual([
      [53, "TCP_UDP", "TCP_UDP", undefined],
      [80, "TCP", "TCP", undefined],
      [443, "TLS", "TCP", CERTIFICATE],
      [514, "UDP", "UDP", undefined],
    ]);
    expect(nodeRules()).toEqual(
      ["tcp 10256", "tcp 30053", "tcp 30080", "tcp 30443", "udp 30053", "udp 30514"].map((rule) => `${rule} nlb`),
    );
  });

  it("is probed on its healthCheckNodePort under externalTrafficPolicy Local", async () => {
    const { balancer, nodeRules, edit } = await withService({
      externalTrafficPolicy: "Local",
      healthCheckNodePort: 31_000,
    });
    const check = () => balancer().listeners[0].group.healthCheck;
    expect(check()).toMatchObject({
      HealthCheckProtocol: "HTTP",
      HealthCheckPort: "31000",
      HealthCheckPath: "/healthz",
    });
    expect(nodeRules()).toEqual(["tcp 30080 nlb", "tcp 31000 nlb"]);

    await edit({ spec: { externalTrafficPolicy: "Cluster", healthCheckNodePort: null } });
    expect(check()).toMatchObject({ HealthCheckProtocol: "TCP", HealthCheckPort: "traffic-port" });
    expect(nodeRules()).toEqual(["tcp 30080 nlb"]);
  });

  it("closes a changed port and a changed range, and leaves the nodes' other rules", async () => {
    const { sim, edit, clientRules, nodeRules, parts, balancer } = await withService();
    sim.aws.network.securityGroups(home)[0].rules.push({ protocol: "tcp", from: 22, to: 22, source: "10.0.0.0/8" });
    await edit({ spec: { ports: [port(81)], loadBalancerSourceRanges: [" 192.0.2.7/24", "2001:db8::/32"] } });
    expect(clientRules()).toEqual(["tcp 81 192.0.2.0/24"]);
    expect(nodeRules()).toEqual(["tcp 22 10.0.0.0/8", "tcp 30081 nlb"]);
    expect([balancer().listeners.map(({ port }) => port), parts()]).toEqual([[81], [1, 1, 1]]);

    await edit({ spec: { loadBalancerSourceRanges: ["2001:db8::/32"] } });
    expect(clientRules()).toEqual([]);
  });

  it("follows its annotations both ways, and gets one Event for one that is not supported", async () => {
    const annotations = {
      "cross-zone-load-balancing-enabled": "True",
      "proxy-protocol": "*",
      "target-group-attributes": "deregistration_delay.timeout_seconds=30",
      "additional-resource-tags": "team=web, note=a=b",
      "healthcheck-interval": "5",
      "connection-idle-timeout": "60",
    };
    const { sim, balancer, told, edit } = await withService({}, annotations);
    const [{ group }] = balancer().listeners;
    const switches = () => [
      balancer().attributes["load_balancing.cross_zone.enabled"],
      group.attributes["proxy_protocol_v2.enabled"],
    ];
    expect(switches()).toEqual(["true", "true"]);
    expect(group.attributes["deregistration_delay.timeout_seconds"]).toBe("30");
    expect(group.healthCheck.HealthCheckIntervalSeconds).toBe(5);
    expect(balancer().tags).toMatchObject({ team: "web", note: "a=b" });

    await edit({
      metadata: { annotations: annotated({ "cross-zone-load-balancing-enabled": null, "proxy-protocol": null }) },
    });
    await sim.run("6m");
    expect(switches()).toEqual(["false", "false"]);
    expect(told("UnsupportedAnnotation")).toEqual([
      expect.stringContaining("connection-idle-timeout: is not supported"),
    ]);
  });

  it("goes into the subnets that are tagged for its scheme, and is replaced when that changes", async () => {
    const { sim, balancer, edit, service } = await withService();
    const add = (zone, tags) => sim.ec2.addSubnet(home, { zone: `us-east-1${zone}`, tags });
    const internal = { "kubernetes.io/role/internal-elb": "1" };
    const shared = add("d", internal);
    add("a", internal);
    add("e", { ...internal, "kubernetes.io/cluster/other": "owned" });
    add("f", { "kubernetes.io/role/elb": "1" });
    await edit({ metadata: { annotations: annotated({ internal: "true" }) } });

    const own = sim.ec2
      .seeded()
      .subnets.slice(0, 3)
      .map(({ id }) => id);
    expect(balancer().scheme).toBe("internal");
    expect(
      balancer()
        .mappings.map(({ SubnetId }) => SubnetId)
        .sort(),
    ).toEqual([...own, shared].sort());
    expect(service().status.loadBalancer.ingress).toEqual([{ hostname: balancer().hostname }]);
    await edit({ metadata: { annotations: annotated({ subnets: own[0] }) } });
    expect(balancer().mappings).toEqual([{ SubnetId: own[0] }]);
  });

  it("has targets that follow the Machines, and leave before they are terminated", async () => {
    const { sim, cluster, targets } = await withService({}, {}, { loops: "*,service", hosts: 0 });
    cluster.apply(machineClass(), machineDeployment({ replicas: 2 }));
    await sim.converge("2m");
    expect(targets().sort()).toEqual(
      cluster
        .instances()
        .map(({ id }) => id)
        .sort(),
    );

    cluster.runWorkload({ replicas: 2, graceSeconds: 20 });
    await sim.run("5s");
    cluster.deployments.patch("workers", { spec: { replicas: 1 } });
    await sim.until(() => targets().length === 1, "15s");
    expect(cluster.instances()).toHaveLength(2);
  });

  it("deregisters an excluded node that the load balancer is draining as unhealthy", async () => {
    const { sim, cluster, host, targets } = await withService();
    sim.intercept(async (_, proceed) => {
      const reply = await proceed();
      for (const { TargetHealth } of reply?.TargetHealthDescriptions ?? []) {
        if (TargetHealth.State === "healthy") TargetHealth.State = "unhealthy.draining";
      }
      return reply;
    });
    const labels = { "node.kubernetes.io/exclude-from-external-load-balancers": "true" };
    cluster.nodes.patch(host.privateDnsName, { metadata: { labels } });
    await sim.run("15s");
    expect(targets()).toEqual([]);
  });

  it("is repaired when somebody changes the load balancer", async () => {
    const { sim, balancer, clientRules } = await withService();
    balancer().listeners.pop();
    sim.aws.network.securityGroups(home)[1].rules.push({ protocol: "tcp", from: 22, to: 22, source: "0.0.0.0/0" });
    await sim.converge("7m");
    expect([balancer().listeners.length, clientRules()]).toEqual([1, ["tcp 80 0.0.0.0/0"]]);
  });
});

describe("a Service that cannot be built", () => {
  it.each([
    [{ ports: [port(80, "SCTP")] }, {}, "does not carry SCTP"],
    [{ ports: [{ port: 80 }] }, {}, "has no nodePort"],
    [{ loadBalancerSourceRanges: ["office"] }, {}, '"office" is not a CIDR'],
    [{}, { internal: "yes" }, 'internal: "yes" is not valid'],
    [{}, { "security-groups": "sg-0123abcd" }, "use loadBalancerSourceRanges"],
    [{}, { "additional-resource-tags": "drover.io/cluster=other" }, "are reserved"],
    [{}, { "ssl-cert": CERTIFICATE, "ssl-ports": "htps" }, 'no port "htps"'],
    [{}, { subnets: "*" }, '"*" names no subnet'],
  ])("gets nothing, and is told why: %j %j", async (spec, annotations, why) => {
    const { condition, parts, told } = await withService(spec, annotations, { hosts: 0 });
    expect(condition()).toMatchObject({ status: "False", message: expect.stringContaining(why) });
    expect([parts(), told("SyncLoadBalancerFailed")]).toEqual([[0, 0, 0], [condition().message]]);
  });

  it.each([{ "healthcheck-interval": "soon" }, { "ssl-cert": "typo" }])(
    "keeps serving, on the nodes that there are: %j",
    async (typo) => {
      const { sim, site, host, edit, targets, condition } = await withService();
      await edit({ metadata: { annotations: annotated(typo) } });
      const next = site.addHost();
      sim.ec2.terminate(host.id);
      await sim.run("20s");
      expect([condition().status, targets()]).toEqual(["False", [next.id]]);
    },
  );
});

describe("clean-up", () => {
  it.each(["CreateLoadBalancer", "CreateTargetGroup", "CreateListener"])(
    "leaks nothing of a Service that is deleted when %s has failed",
    async (action) => {
      const { sim, cluster, site } = await simulateCloud();
      sim.intercept((call, proceed) =>
        call.label.endsWith(action) ? Promise.reject(awsError("AccessDenied", "injected", 403)) : proceed(),
      );
      cluster.apply(balancedService());
      await sim.run("10s");
      expect(sim.aws.network.securityGroups(home)).toHaveLength(2);

      site.services.delete("web");
      await sim.until(() => !site.services.get("web"), "30s");
      expect(sim.leaks()).toEqual([]);
      expect(sim.aws.network.securityGroups(home)).toMatchObject([{ name: "nodes", rules: [] }]);
    },
  );

  it("cleans up after a Service of its class that has lost Drover's annotation", async () => {
    const { sim, site, service, parts } = await withService();
    site.services.patch("web", { metadata: { annotations: null } });
    site.services.delete("web");
    await sim.until(() => !service(), "2m");
    expect(parts()).toEqual([0, 0, 0]);
  });

  it("lets go of a Service that becomes a ClusterIP", async () => {
    const { edit, service, parts } = await withService();
    await edit({ spec: { type: "ClusterIP", loadBalancerClass: null } });
    expect(parts()).toEqual([0, 0, 0]);
    expect([service().metadata.finalizers ?? [], service().metadata.annotations ?? {}]).toEqual([[], {}]);
    expect(service().status).toEqual({ conditions: [], loadBalancer: {} });
  });

  it("gives a restored Service its old load balancer, and in the end collects one that has none", async () => {
    const { sim, cluster, site, service, balancer, parts } = await withService();
    const { hostname } = balancer();
    const force = () => {
      site.services.patch("web", { metadata: { finalizers: null } });
      site.services.delete("web");
    };
    force();
    await sim.run("10m");
    cluster.apply(balancedService());
    await sim.converge();
    expect(service().status.loadBalancer.ingress).toEqual([{ hostname }]);

    force();
    await comeToRest(sim);
    expect(parts()).toEqual([0, 0, 0]);
  });

  it("deletes nothing when the loops are turned off", async () => {
    const { sim, host, reconfigure, parts, site } = await withService();
    reconfigure({ loops: ["volume"] });
    const writes = cloudWrites(sim);
    site.services.delete("web");
    sim.ec2.terminate(host.id);
    await sim.run("20m");
    expect([parts(), sim.aws.state().routes.length, cloudWrites(sim)]).toEqual([[1, 1, 1], 1, writes]);
  });
});

it("serves a Service without a class only by opt-in, and never another controller's", async () => {
  const { sim, cluster, site, reconfigure, parts } = await withService({ loadBalancerClass: null });
  const foreign = balancedService({ loadBalancerClass: "service.k8s.aws/nlb" }, {}, "foreign");
  foreign.metadata.finalizers = [FINALIZER];
  cluster.apply(foreign, balancedService({ loadBalancerClass: null }, annotated({ type: "external" }), "claimed"));
  site.services.delete("foreign");
  await sim.run("2m");
  expect(parts()).toEqual([0, 0, 0]);

  reconfigure({ defaultLoadBalancerClass: "drover.io/nlb" });
  await sim.run("70s");
  expect(sim.aws.state().loadBalancers.map(({ service }) => service)).toEqual(["default/web"]);

  reconfigure({});
  await sim.run("20m");
  expect(parts()).toEqual([1, 1, 1]);
  expect(site.services.get("foreign").metadata.finalizers).toEqual([FINALIZER]);
});
