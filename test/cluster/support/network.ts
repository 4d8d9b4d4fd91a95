import { expect } from "vitest";
import { conditionOf, instanceOf } from "./fleet.ts";
import { eventually } from "./polling.ts";

/** The Service `web`. Annotations are given without their prefix. */
export function balanced(ports, spec = {}, annotations = {}) {
  const prefixed = Object.entries(annotations).map(([key, value]) => [
    `service.beta.kubernetes.io/aws-load-balancer-${key}`,
    value,
  ]);
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "web", annotations: Object.fromEntries(prefixed) },
    spec: { type: "LoadBalancer", loadBalancerClass: "drover.io/nlb", selector: { app: "web" }, ports, ...spec },
  };
}

/** Waits until every Node has its route and is a target of each port of `web`, and resolves to that Service. */
export function expectNetwork(sandbox, cluster) {
  return eventually(async () => {
    const objects = await cluster.list("nodes,services");
    const nodes = objects.filter(({ kind }) => kind === "Node");
    const service = objects.find(({ kind }) => kind === "Service");
    const { routes, loadBalancers } = await sandbox.state();

    expect(routes.map(({ destination, instance }) => `${destination} ${instance}`).sort()).toEqual(
      nodes.map((node) => `${node.spec.podCIDR} ${instanceOf(node)}`).sort(),
    );
    expect(new Set(nodes.map((node) => conditionOf(node, "NetworkUnavailable")?.status))).toEqual(new Set(["False"]));
    const targets = nodes.map(instanceOf).sort();
    expect(loadBalancers).toMatchObject([service.status.loadBalancer.ingress[0]]);
    expect(loadBalancers[0].listeners.map((each) => ({ ...each, targets: each.targets.sort() }))).toEqual(
      service.spec.ports.map(({ port, protocol, nodePort }) => ({ port, protocol, nodePort, targets })),
    );
    expect(conditionOf(service, "drover.io/LoadBalancerReady").status).toBe("True");
    return service;
  });
}
