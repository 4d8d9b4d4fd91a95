import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { httpsTransport } from "../../lib/kube/https.ts";
import { startKubelets } from "../../sandbox/kubelet/index.ts";
import { app, isReady, nameOf, podsOf, podsReady } from "./support/fleet.ts";
import { eventually, startBareControlPlane, tools } from "./support/index.ts";
import { job } from "./support/workloads.ts";

const host = (name, id = name) => ({
  providerID: `aws:///us-east-1a/${id}`,
  kubeletVersion: "v1.34.1",
  type: "m5.large",
  region: "us-east-1",
  zone: "us-east-1a",
  privateIp: "10.0.0.1",
  privateDnsName: name,
  userData: `--node-labels=pool=${name}`,
});

describe.skipIf(!tools)("the simulated kubelets", () => {
  let plane;
  let kubelets;
  const errors = [];
  const lease = (name) => plane.get("lease", name, "-n", "kube-node-lease");

  beforeAll(async () => {
    plane = await startBareControlPlane();
    kubelets = startKubelets({ transport: httpsTransport(plane.admin), onError: (error) => errors.push(error) }, 0);
  });
  afterAll(async () => {
    kubelets?.stop();
    await plane?.stop();
  });

  it.concurrent("renew their leases", async () => {
    kubelets.boot(host("steady"));
    const { renewTime } = (await eventually(() => lease("steady"))).spec;
    await eventually(async () => expect((await lease("steady")).spec.renewTime).not.toBe(renewTime));
  });

  it.concurrent("stop a pod after its preStop sleep, or sooner when its grace period is cut", async () => {
    kubelets.boot(host("slow"));
    const containers = [{ name: "app", image: "app", lifecycle: { preStop: { sleep: { seconds: 3000 } } } }];
    await plane.apply(app("slow", 1, { containers, terminationGracePeriodSeconds: 3600 }));
    const [name] = (await podsReady(plane, "slow", 1)).map(nameOf);

    await plane.kubectl(["delete", "pod", name, "-n", "default", "--wait=false"]);
    await eventually(async () => expect((await podsOf(plane, "slow")).filter(isReady)).toHaveLength(2));

    await plane.kubectl(["delete", "pod", name, "-n", "default", "--grace-period=1", "--timeout=120s"]);
    expect((await podsOf(plane, "slow")).map(nameOf)).not.toContain(name);
  });

  it.concurrent("keep a pod unready for its probe's delay, and finish a Job's pod after its sleep", async () => {
    kubelets.boot(host("timed"));
    const probed = {
      name: "app",
      image: "app",
      readinessProbe: { tcpSocket: { port: 80 }, initialDelaySeconds: 3000 },
    };
    const sleeping = { name: "app", image: "app", command: ["sh", "-c", "sleep 2"] };
    await plane.apply(
      app("timed", 1, { containers: [probed] }),
      job("nap", { containers: [sleeping], nodeSelector: { pool: "timed" } }),
    );

    await plane.kubectl(["wait", "--for=condition=Complete", "--timeout=120s", "job/nap", "-n", "default"]);
    const [{ status }] = await podsOf(plane, "nap");
    const { finishedAt } = status.containerStatuses[0].state.terminated;
    expect(Date.parse(finishedAt) - Date.parse(status.startTime)).toBeGreaterThanOrEqual(1000);
    const [starting] = await podsOf(plane, "timed");
    expect([starting.status.phase, isReady(starting)]).toEqual(["Running", false]);
    expect(starting.status.podIP).not.toBe(status.podIP);
  });

  it.concurrent("leave a dead host's pods Terminating, and wait for its Node to go before they reuse the name", async () => {
    kubelets.boot(host("reused", "first"));
    await plane.apply(app("reused", 1));
    const [name] = (await podsReady(plane, "reused", 1)).map(nameOf);

    kubelets.silence(host("reused", "first").providerID);
    await plane.kubectl(["delete", "pod", name, "-n", "default", "--wait=false"]);
    kubelets.boot(host("reused", "second"));
    await eventually(() => expect(errors.length).toBeGreaterThan(2));
    expect(errors.map(({ reason }) => reason)).toEqual(errors.map(() => "AlreadyExists"));
    expect((await plane.get("pod", name, "-n", "default")).status.phase).toBe("Running");

    await plane.kubectl(["delete", "node", "reused"]);
    await eventually(async () => expect((await plane.get("node", "reused")).spec.providerID).toMatch(/second$/));
  });
});
