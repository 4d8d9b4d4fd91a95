import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { LABEL } from "../../lib/api/names.ts";
import { app, budget, isReady, nameOf, podsReady, pool, settled } from "./support/fleet.ts";
import { recordHistory } from "./support/history.ts";
import { eventually, startSandboxProcess, tools } from "./support/index.ts";
import { root } from "./support/processes.ts";
import { isTrouble } from "./support/sandbox.ts";
import { job, service, zonalStatefulSet } from "./support/workloads.ts";

const ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"];
const PODS = { single: 1, web: 3, db: 1, batch: 1 };
const appOf = (pod) => pod.metadata.labels.app;
const isUsable = (node) => isReady(node) && !node.spec.unschedulable;

describe.skipIf(!tools)("a rollout under the real scheduler and controllers", () => {
  let sandbox;
  let cluster;
  let history;
  let old;
  let held;
  let states;
  let events;
  const isOld = (node) => old.some(({ status }) => status.nodeRef.name === node);
  const allReady = (counts) => Promise.all(Object.entries(counts).map(([name, n]) => podsReady(cluster, name, n)));

  beforeAll(async () => {
    sandbox = await startSandboxProcess(["--boot-seconds", "0.2", "--sweep-seconds", "2"]);
    cluster = sandbox.clusters.demo;
    // Slow to start, as real pods are, so that evicting one too soon leaves a gap.
    const containers = [
      { name: "app", image: "app", readinessProbe: { tcpSocket: { port: 80 }, initialDelaySeconds: 2 } },
    ];
    const podSpec = { containers, nodeSelector: { pool: "rolled" } };
    await cluster.apply(...pool("rolled", 3));
    old = await settled(cluster, "rolled", 3);
    await cluster.apply(
      ...[app("single", 1, podSpec), budget("single", 1), service("single")],
      ...[app("web", 3, podSpec), budget("web", 2), service("web")],
      ...zonalStatefulSet("db", ZONES[1]),
      job("batch", { nodeSelector: { [LABEL.zone]: ZONES[0] } }, { "karpenter.sh/do-not-disrupt": "true" }),
    );
    [held] = (await allReady(PODS)).at(-1);
    history = await recordHistory(sandbox.announced.clusters.demo.kubeconfig);
    await eventually(() =>
      expect(["single", "web"].map((name) => servingIn(history.states().at(-1), name))).toEqual([1, 3]),
    );
    const start = history.states().length - 1;

    await cluster.patch("machineclass", "rolled", { spec: { providerSpec: { image: sandbox.announced.images[1] } } });

    await eventually(() => {
      const left = history
        .states()
        .at(-1)
        .nodes.filter((node) => isOld(nameOf(node)));
      expect(left.map((node) => [nameOf(node), node.spec.unschedulable])).toEqual([[held.spec.nodeName, true]]);
    });
    const succeed = ["--subresource=status", "-p", JSON.stringify({ status: { phase: "Succeeded" } })];
    await cluster.kubectl(["patch", "pod", nameOf(held), "-n", "default", ...succeed]);
    await settled(cluster, "rolled", 3, { without: old });
    await allReady({ single: 1, web: 3, db: 1 });
    states = history.states().slice(start);
    events = (await cluster.list("events", "-A")).filter(({ source }) => source.component === "drover");
  });
  afterAll(async () => {
    history?.stop();
    await sandbox?.stop();
  });

  function servingIn({ slices }, name) {
    const own = slices.filter(({ metadata }) => metadata.labels["kubernetes.io/service-name"] === name);
    return own.flatMap(({ endpoints }) => endpoints ?? []).filter(({ conditions }) => conditions.ready).length;
  }
  const fewest = (count) => Math.min(...states.map(count));

  it("always leaves the single replica a ready endpoint, and the service those of its budget", () => {
    expect(["single", "web"].map((name) => fewest((state) => servingIn(state, name)))).toEqual([1, 2]);
  });

  it.for(ZONES)("always leaves %s a Node that can take pods", (zone) => {
    const isThere = (node) => node.metadata.labels[LABEL.zone] === zone && isUsable(node);
    expect(fewest(({ nodes }) => nodes.filter(isThere).length)).toBe(1);
  });

  it("lets the held job finish, on a cordoned Node that goes last", async () => {
    const podIn = ({ pods }) => pods.find((pod) => pod.metadata.uid === held.metadata.uid);
    const end = states.find((state) => podIn(state)?.status.phase !== "Running");
    expect(podIn(end).metadata.deletionTimestamp).toBeUndefined();
    const left = end.nodes.filter((node) => isOld(nameOf(node)));
    expect(left.map((node) => [nameOf(node), node.spec.unschedulable])).toEqual([[held.spec.nodeName, true]]);
    expect((await cluster.get("job", "batch", "-n", "default")).status.succeeded).toBe(1);
  });

  it("moves each pod once, to a new Node", () => {
    const placed = states.flatMap(({ pods }) => pods).filter(({ spec }) => spec.nodeName);
    const pods = new Map(placed.map((pod) => [pod.metadata.uid, pod]));
    for (const { metadata } of states[0].pods) pods.delete(metadata.uid);
    expect([...pods.values()].map(appOf).sort()).toEqual(["db", "single", "web", "web", "web"]);
    expect([...pods.values()].map(({ spec }) => spec.nodeName).filter(isOld)).toEqual([]);
  });

  it("edits no Deployment, and leaves no stray pod, taint or cordon", async () => {
    const deployments = await cluster.list("deployments", "-n", "default");
    expect(deployments.map(({ metadata }) => metadata.generation)).toEqual([1, 1]);
    const { pods, nodes } = states.at(-1);
    expect(pods.filter(({ metadata }) => !metadata.ownerReferences?.length).map(nameOf)).toEqual([]);
    expect(nodes.map(({ spec }) => [spec.taints, spec.unschedulable])).toEqual(Array(3).fill([undefined, undefined]));
  });

  it("gives the reason in Events on each Machine, Node and moved pod", () => {
    const told = events
      .filter(({ reason, message }) => `${reason} ${message}`.includes("Rollout"))
      .map(({ involvedObject }) => `${involvedObject.kind}/${involvedObject.name}`);
    const moved = states[0].pods.filter((pod) => appOf(pod) !== "batch");
    expect(told).toEqual(
      expect.arrayContaining([
        ...old.flatMap((machine) => [`Machine/${nameOf(machine)}`, `Node/${machine.status.nodeRef.name}`]),
        ...moved.map((pod) => `Pod/${nameOf(pod)}`),
      ]),
    );
  });

  it("launches three instances, within the shipped RBAC", async () => {
    const { instances, deadLetters } = await sandbox.state();
    expect([instances.length, deadLetters]).toEqual([6, 0]);
    expect(sandbox.log().filter(isTrouble)).toEqual([]);
  });

  it("finds the example policy Ready", async () => {
    await cluster.kubectl(["apply", "-f", join(root, "examples/disruption-policy.yaml")]);
    await cluster.kubectl(["wait", "--for=condition=Ready", "--timeout=60s", "disruptionpolicy/cluster"]);
  });
});
