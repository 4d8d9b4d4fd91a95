import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { app, isReady, nameOf, podsOf, podsReady, pool, settled } from "./support/fleet.ts";
import { eventually, startSandboxProcess, tools } from "./support/index.ts";
import { balanced, expectNetwork } from "./support/network.ts";
import { isTrouble } from "./support/sandbox.ts";

const LOOPS = "*,cloud-node,cloud-node-lifecycle,route,service,volume";

describe.skipIf(!tools)("the cloud loops on a real control plane", () => {
  let sandbox;
  let cluster;
  let machine;
  const nodeName = () => machine.status.nodeRef.name;
  const taintsOf = async (name) => (await cluster.get("node", name)).spec.taints?.map(({ key }) => key) ?? [];
  const reasons = async () => (await cluster.list("events", "--all-namespaces")).map(({ reason }) => reason);

  beforeAll(async () => {
    sandbox = await startSandboxProcess(["--boot-seconds", "0.2", "--loops", LOOPS]);
    cluster = sandbox.clusters.demo;
    await cluster.apply(...pool("db", 1));
    [machine] = await settled(cluster, "db", 1);
  });
  afterAll(() => sandbox?.stop());
  afterEach(() => expect(sandbox.log().filter(isTrouble)).toEqual([]));

  it("initialize a Node, route to it, and balance a Service until it is a ClusterIP", async () => {
    await cluster.kubectl([
      "taint",
      "node",
      nodeName(),
      "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
    ]);
    await cluster.apply(balanced([{ port: 80 }], {}, { "connection-idle-timeout": "60" }));

    await expectNetwork(sandbox, cluster);
    await eventually(async () => expect(await taintsOf(nodeName())).toEqual([]));
    await eventually(async () => expect(await reasons()).toContain("UnsupportedAnnotation"));

    await cluster.patch("service", "web", { spec: { type: "ClusterIP" } });
    await eventually(async () => expect((await cluster.get("service", "web")).metadata.finalizers).toBeUndefined());
    expect((await sandbox.state()).loadBalancers).toEqual([]);
  });

  it("have the controller manager release a dead node's pod, so that its StatefulSet moves it", async () => {
    await cluster.apply({ ...app("db", 1), kind: "StatefulSet" });
    const [pod] = await podsReady(cluster, "db", 1);
    // The hook keeps the Node, whose deletion would release the pod as well.
    const preTerminate = [{ name: "keep", owner: "test" }];
    await cluster.patch("machine", nameOf(machine), { spec: { lifecycleHooks: { preTerminate } } });

    await sandbox.run("hang", nameOf(machine));
    await sandbox.run("stop", nameOf(machine));

    await eventually(async () => {
      const [moved] = await podsOf(cluster, "db");
      expect([nameOf(moved), isReady(moved), moved.spec.nodeName === pod.spec.nodeName]).toEqual(["db-0", true, false]);
    });
    expect(await taintsOf(nodeName())).toEqual(
      expect.arrayContaining(["node.kubernetes.io/out-of-service", "node.cloudprovider.kubernetes.io/shutdown"]),
    );
    expect(await reasons()).toContain("OutOfService");
  });
});
