import { rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { startSandbox } from "../../sandbox/live/index.ts";
import { kubectlHelpers } from "./support/control-plane.ts";
import { app, hostOf, nameOf, podsReady, pool, settled } from "./support/fleet.ts";
import { eventually, tools } from "./support/index.ts";
import { isTrouble, readLog, temporaryFolder } from "./support/sandbox.ts";

describe.skipIf(!tools)("a hub on EKS, its spoke behind a kubeconfig secret, and a cluster without the CRDs", () => {
  let dir;
  let sandbox;
  let hub;
  let spoke;
  let spokeInHub;

  beforeAll(async () => {
    dir = await temporaryFolder();
    sandbox = await startSandbox({
      dir,
      logFile: join(dir, "functions.log"),
      clusters: [
        { name: "hub" },
        { name: "spoke", access: "kubeconfig", control: "hub" },
        { name: "bare", crds: false },
      ],
      bootSeconds: 0,
      sweepSeconds: 2,
      onProgress: console.error,
    });
    [hub, spoke] = sandbox.clusters.map(({ plane }) => kubectlHelpers(plane.kubectl));
    spokeInHub = kubectlHelpers((args, input) => hub.kubectl(["-n", "spoke", ...args], input));
  });
  afterAll(async () => {
    await sandbox?.stop();
    await rm(dir, { recursive: true, force: true });
  });

  it("keeps the spoke's machines from the hub, and drains its nodes in the spoke", async () => {
    await Promise.all([hub.apply(...pool("workers", 1)), spokeInHub.apply(...pool("workers", 2))]);
    const [own] = await settled(hub, "workers", 1);
    const machines = await settled(spokeInHub, "workers", 2, { nodesIn: spoke });
    await spoke.apply(app("workers", 2));
    const warned = hostOf(await podsReady(spoke, "workers", 2), machines);

    await sandbox.obey({ action: "interrupt", cluster: "spoke", machines: [nameOf(warned)] });

    await settled(spokeInHub, "workers", 2, { nodesIn: spoke, without: [warned] });
    const pods = await podsReady(spoke, "workers", 2);
    expect(pods.map((pod) => pod.spec.nodeName)).not.toContain(warned.status.nodeRef.name);
    expect((await settled(hub, "workers", 1)).map(nameOf)).toEqual([nameOf(own)]);
    expect(await spoke.list("customresourcedefinitions")).toEqual([]);
    const { instances, calls } = await sandbox.cloud.state();
    expect(instances.map(({ cluster }) => cluster).sort()).toEqual(["hub", "spoke", "spoke", "spoke"]);
    expect(calls).toMatchObject({ DescribeCluster: expect.any(Number), GetSecretValue: expect.any(Number) });
  });

  it("lets in no token that an access entry does not name, and gives Drover's user no more than its RBAC", async () => {
    const forged = `k8s-aws-v1.${Buffer.from("https://sts.amazonaws.com/?Action=GetCallerIdentity").toString("base64url")}`;
    await expect(hub.kubectl(["get", "machines", "--token", forged])).rejects.toThrow(/Unauthorized|logged in/);
    const asDrover = ["--token", sandbox.clusters[1].plane.droverToken];
    await expect(spoke.kubectl(["get", "deployments", "-A", ...asDrover])).rejects.toThrow(/Forbidden/);
    expect(readLog(sandbox.logFile).filter(isTrouble)).toEqual([]);
  });

  it("reports the cluster without CRDs, and tries it no more often than it sweeps", async () => {
    const reports = () =>
      readLog(sandbox.logFile).filter(
        (entry) =>
          entry.function !== "relay" && /"bare".*drover manifests|drover manifests.*"bare"/.test(JSON.stringify(entry)),
      );
    const ticks = await eventually(async () => {
      const { tick } = (await sandbox.cloud.state()).invocations;
      expect(tick).toBeGreaterThanOrEqual(5);
      expect(reports()).not.toEqual([]);
      return tick;
    });
    // One sweep and one inventory a tick. One more tick may have come since the count was read.
    expect(reports().length).toBeLessThanOrEqual(2 * (ticks + 1));
  });

  it("sets an unreadable message aside, and runs the rest of its batch", async () => {
    expect((await sandbox.cloud.state()).deadLetters).toBe(0);
    const key = JSON.stringify({ version: 1, cluster: "nowhere", loop: "sweep", name: "" });

    // They share a FIFO group, so the last runs only if the first two are out of its way.
    await sandbox.cloud.enqueue("core", ["not JSON", '{"version":99}', key]);

    await eventually(async () => {
      expect((await sandbox.cloud.state()).deadLetters).toBe(2);
      expect(readLog(sandbox.logFile).filter((entry) => JSON.stringify(entry).includes("nowhere"))).not.toEqual([]);
    });
  });
});
