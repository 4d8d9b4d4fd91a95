import { readFileSync } from "node:fs";
import { DescribeInstancesCommand, DescribeSecurityGroupsCommand, EC2Client } from "@aws-sdk/client-ec2";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { connectTo } from "../../sandbox/emulator/account.ts";
import { startMoto } from "../../sandbox/emulator/moto.ts";
import { motoCommand, node24Path } from "../../sandbox/tools/index.ts";
import { example, instanceOf, machinesOf, nameOf, settled } from "../cluster/support/fleet.ts";
import { eventually, startSandboxProcess, toolOrSkip, tools } from "../cluster/support/index.ts";
import { balanced, expectNetwork } from "../cluster/support/network.ts";
import { descendantsOf, drover, survivorsOf } from "../cluster/support/processes.ts";
import { expectStory } from "../cluster/support/story.ts";

const [motoProgram, node24] = [await toolOrSkip(motoCommand), await toolOrSkip(node24Path)];

describe.skipIf(!tools || !motoProgram || !node24)("the built bundles, on Node 24 against moto", () => {
  let moto;
  let sandbox;
  let cluster;

  beforeAll(async () => {
    moto = await startMoto(motoProgram);
    sandbox = await startSandboxProcess([
      "--aws-endpoint",
      moto.url,
      "--boot-seconds",
      "0.2",
      "--loops",
      "*,route,service",
    ]);
    cluster = sandbox.clusters.demo;
  });
  afterAll(async () => {
    await sandbox?.stop();
    await moto?.stop();
  });

  async function runningInMoto() {
    const Filters = [{ Name: "instance-state-name", Values: ["running"] }];
    const { Reservations } = await connectTo(moto.url)(EC2Client).send(new DescribeInstancesCommand({ Filters }));
    return Reservations.flatMap(({ Instances }) => Instances.map(({ InstanceId }) => InstanceId)).sort();
  }

  async function rulesInMoto() {
    const { SecurityGroups } = await connectTo(moto.url)(EC2Client).send(new DescribeSecurityGroupsCommand({}));
    return SecurityGroups.filter(({ GroupName }) => GroupName !== "default")
      .flatMap(({ IpPermissions }) => IpPermissions)
      .map(({ FromPort, IpRanges }) => `${FromPort} ${IpRanges?.[0]?.CidrIp ?? "nlb"}`)
      .sort();
  }

  it("turn the example into three nodes, and survive a spot interruption", async () => {
    const manifest = readFileSync(example, "utf8").replace("ami-00000000000000001", sandbox.announced.images[0]);
    await cluster.kubectl(["apply", "-f", "-"], manifest);

    await expectStory(sandbox, cluster);

    expect(await runningInMoto()).toEqual((await machinesOf(cluster, "workers")).map(instanceOf).sort());
    const functions = descendantsOf(sandbox.child.pid).filter(({ command }) => command.includes("index.mjs"));
    expect(new Set(functions.map(({ command }) => command.split(" ")[0]))).toEqual(new Set([node24]));
    expect(Object.values((await sandbox.state()).invocations)).not.toContain(0);
  });

  it("route to each node, and keep a load balancer as its Service changes", async () => {
    await cluster.apply(balanced([{ name: "dns", port: 53, protocol: "UDP" }], { externalTrafficPolicy: "Local" }));
    await expectNetwork(sandbox, cluster);

    const annotations = {
      "cross-zone-load-balancing-enabled": "true",
      "proxy-protocol": "*",
      "healthcheck-interval": "20",
    };
    await cluster.apply(
      balanced([{ name: "web", port: 81 }], { loadBalancerSourceRanges: ["192.0.2.0/24"] }, annotations),
    );
    const { spec } = await expectNetwork(sandbox, cluster);
    await eventually(async () =>
      expect(await rulesInMoto()).toEqual([`${spec.ports[0].nodePort} nlb`, "81 192.0.2.0/24"]),
    );
  });

  it("replace a stopped instance, and leave nothing after a delete", async () => {
    const [stopped] = await machinesOf(cluster, "workers");
    await sandbox.run("stop", nameOf(stopped));
    await settled(cluster, "workers", 3, { without: [stopped] });
    await expectNetwork(sandbox, cluster);

    await cluster.kubectl(["delete", "service/web", "--timeout=150s"]);
    await cluster.kubectl(["delete", "machinedeployment/workers", "--timeout=150s"]);

    await eventually(async () => expect(await cluster.list("machines,nodes")).toEqual([]));
    expect(await runningInMoto()).toEqual([]);
    await eventually(async () => expect(await sandbox.state()).toMatchObject({ routes: [], loadBalancers: [] }));
    expect(await rulesInMoto()).toEqual([]);
    expect(sandbox.log().filter(({ level }) => level === "ERROR")).toEqual([]);
  });

  it("refuse faults, and leave no process behind", async () => {
    const { code, stderr } = await drover("sandbox", "fault", "lose-events", "on", "--dir", sandbox.dir);
    expect([code, stderr]).toEqual([2, expect.stringContaining("faults need the simulated AWS")]);

    const started = descendantsOf(sandbox.child.pid);
    sandbox.child.kill("SIGTERM");
    expect((await sandbox.ended).code).toBe(0);
    await eventually(() => expect(survivorsOf(started)).toEqual([]));
  });
});
