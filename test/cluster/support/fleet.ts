import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parseAllDocuments } from "yaml";
import { eventually } from "./polling.ts";
import { root } from "./processes.ts";

export const example = join(root, "examples/workers.yaml");

/** The class and the deployment of examples/workers.yaml, both renamed, with the label `pool` to match. */
export function pool(name, replicas, providerSpec = {}) {
  const [machineClass, deployment] = parseAllDocuments(readFileSync(example, "utf8")).map((each) => each.toJS());
  machineClass.metadata.name = name;
  Object.assign(machineClass.spec.providerSpec, providerSpec);
  deployment.metadata.name = name;
  Object.assign(deployment.spec, { replicas, selector: { matchLabels: { pool: name } } });
  deployment.spec.template = {
    metadata: { labels: { pool: name } },
    spec: { classRef: { name }, nodeTemplate: { labels: { pool: name } } },
  };
  return [machineClass, deployment];
}

/** A Deployment in the namespace `default` whose pods spread over the pool's nodes. */
export function app(name, replicas, podSpec = {}) {
  const selector = { matchLabels: { app: name } };
  const spread = { maxSkew: 1, topologyKey: "kubernetes.io/hostname", whenUnsatisfiable: "ScheduleAnyway" };
  const spec = {
    nodeSelector: { pool: name },
    topologySpreadConstraints: [{ ...spread, labelSelector: selector }],
    containers: [{ name: "app", image: "app" }],
    ...podSpec,
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace: "default" },
    spec: { replicas, selector, template: { metadata: { labels: { app: name } }, spec } },
  };
}

/** Two copies of its pods are not safe, so a drain can only evict them. */
export const withoutSurge = (deployment) => ({
  ...deployment,
  spec: { ...deployment.spec, strategy: { type: "Recreate" } },
});

export function budget(name, minAvailable) {
  return {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name, namespace: "default" },
    spec: { minAvailable, selector: { matchLabels: { app: name } } },
  };
}

export const conditionOf = (object, type) => object.status?.conditions?.find((condition) => condition.type === type);
export const isReady = (object) => conditionOf(object, "Ready")?.status === "True";
export const nameOf = (object) => object.metadata.name;
export const instanceOf = (machine) => machine.spec.providerID.split("/").pop();
export const isLive = (instance) => ["pending", "running"].includes(instance.state);

export const machinesOf = (cluster, name) => cluster.list("machines", "-l", `pool=${name}`);
export const nodesOf = (cluster, name) => cluster.list("nodes", "-l", `pool=${name}`);
export const podsOf = (cluster, name) => cluster.list("pods", "-n", "default", "-l", `app=${name}`);

/** Waits until the pool is exactly `count` Running Machines, none of them in `without`, and their Ready Nodes. */
export function settled(cluster, name, count, { without = [], nodesIn = cluster } = {}) {
  return eventually(async () => {
    const machines = await machinesOf(cluster, name);
    expect(machines.map((machine) => machine.status?.phase)).toEqual(Array(count).fill("Running"));
    expect(machines.map(nameOf).filter((each) => without.map(nameOf).includes(each))).toEqual([]);
    const nodes = await nodesOf(nodesIn, name);
    const providerIDs = (objects) => objects.map((object) => object.spec.providerID).sort();
    expect(providerIDs(nodes)).toEqual(providerIDs(machines));
    expect(nodes.filter(isReady)).toHaveLength(count);
    return machines;
  });
}

export function podsReady(cluster, name, count) {
  return eventually(async () => {
    const pods = await podsOf(cluster, name);
    expect(pods.map((pod) => isReady(pod) && !pod.metadata.deletionTimestamp)).toEqual(Array(count).fill(true));
    return pods;
  });
}

/** The Machine under the first of these pods. */
export function hostOf(pods, machines) {
  return machines.find((machine) => machine.status.nodeRef.name === pods[0].spec.nodeName);
}
