import { describe, expect, test } from "vitest";
import { ask, SCRIPT } from "../../../sandbox/simulation/topics/upgrades/requests.ts";
import { eventsOn, podEvents, simulateApp } from "../support/drains.ts";
import { images, machineClass } from "../support/index.ts";

const hold = (cluster, value) =>
  cluster.pods.patch("web-1", { metadata: { annotations: { "karpenter.sh/do-not-disrupt": value } } });

/** A job is annotated in the very moment that its machine's disruption is granted. */
async function heldAfterGrant(disrupt, { value = "true", minAvailable, spec } = {}) {
  const more = { machines: 1, class: { upgrade: SCRIPT }, spec: { drainTimeout: "1m", ...spec } };
  const world = await simulateApp({ deployment: false, minAvailable }, more);
  const { sim, cluster, name } = world;
  cluster.runWorkload({ name: "dns", replicas: 1, pod: { spec: { priorityClassName: "system-cluster-critical" } } });
  cluster.runWorkload({ name: "other", replicas: 1, graceSeconds: 1 });
  await sim.run("3s");
  disrupt(cluster);
  await sim.until(() => cluster.machines.get(name).metadata.annotations["drover.io/disruption"]?.includes("Draining"));
  hold(cluster, value);
  return { ...world, ended: () => cluster.podEnds.map(({ pod, how }) => `${pod} ${how}`) };
}
const roll = (cluster) => cluster.apply(machineClass({ upgrade: SCRIPT, providerSpec: { image: images.second } }));
const upgrade = (cluster) => ask(cluster.deployments, "workers", "version=1.34.2");

describe("a hold that comes after the grant", () => {
  test("keeps its pod, the critical pods and the instance until holdTimeout, and is then overridden aloud", async () => {
    const { sim, cluster, name, waiting, gone, ended } = await heldAfterGrant(roll, { spec: { holdTimeout: "4m" } });
    const end = JSON.parse(cluster.machines.get(name).metadata.annotations["drover.io/disruption"]).grantedAt;
    await sim.run("230s");
    expect(ended()).toEqual(["other-1 evicted"]);
    expect(waiting()).toMatchObject({
      reason: "WaitingForHold",
      message: `waiting until ${new Date(Date.parse(end) + 240_000).toISOString()} for the do-not-disrupt of default/web-1`,
    });
    await gone("90s");
    expect(ended()).toEqual(["other-1 evicted", "web-1 evicted", "dns-1 evicted"]);
    expect(podEvents(cluster)).toEqual([
      "other-1 Normal Evicted",
      "web-1 Warning HoldOverridden",
      "dns-1 Normal Evicted",
    ]);
    expect(cluster.events("HoldOverridden")).toMatchObject([
      { type: "Warning", message: expect.stringMatching(/reason Rollout, successor .*default\/web-1/) },
    ]);
  });

  test("leaves its pod's budget the whole of drainTimeout once it is lifted", async () => {
    const { sim, cluster, name, gone } = await heldAfterGrant(roll, { minAvailable: 1 });
    await sim.run("2m");
    hold(cluster, null);
    const liftedAt = sim.now();
    await gone("3m");
    const { how, askedAt } = cluster.podEnds.find(({ pod }) => pod === "web-1");
    expect([how, askedAt - liftedAt >= 60_000]).toEqual(["deleted", true]);
    const message = expect.stringContaining("The disruption budget web needs 1");
    expect([...eventsOn(cluster, "Pod", /Past/), ...eventsOn(cluster, "Machine", /Past/)]).toEqual([
      { is: "web-1 Warning DeletedPastBudget", message },
      { is: `${name} Warning DeletedPastBudget`, message },
    ]);
  });

  test("delays an upgrade for its duration, past drainTimeout, without failing it", async () => {
    const { sim, cluster, name, ended } = await heldAfterGrant(upgrade, { value: "3m" });
    const status = () => cluster.machines.get(name).status.upgrade;
    await sim.run("2m");
    expect([status().reason, ended()]).toEqual(["WaitingForHold", ["other-1 evicted"]]);
    await sim.until(() => status().state === "Done", "4m");
    expect(eventsOn(cluster, "Pod").filter(({ is }) => is.includes("Warning"))).toEqual([]);
  });

  test("counts on a pod that lands in spite of the cordon", async () => {
    const { sim, cluster, host, waiting } = await heldAfterGrant(roll, { value: "false" });
    await sim.run("5s");
    const metadata = { name: "job", annotations: { "drover.io/do-not-disrupt": "true" } };
    const tolerations = [{ operator: "Exists" }];
    cluster.pods.create({ metadata, spec: { nodeName: host.status.nodeRef.name, tolerations } });
    await sim.run("90s");
    expect(waiting()).toMatchObject({ reason: "WaitingForHold", message: expect.stringContaining("default/job") });
  });

  test("gives way to a spot warning", async () => {
    const { sim, cluster, host } = await heldAfterGrant(roll);
    await sim.run("30s");
    sim.ec2.interrupt(cluster.instanceOf(host).id);
    await sim.run("5s");
    expect(podEvents(cluster)).toContain("web-1 Warning HoldOverridden");
  });
});

test("a deletion by hand waits for no hold, and says that it overrode one", async () => {
  const { cluster, name, gone } = await simulateApp({ deployment: false });
  hold(cluster, "true");
  cluster.machines.delete(name);
  await gone("30s");
  expect([podEvents(cluster), cluster.events("HoldOverridden").length]).toEqual([["web-1 Warning HoldOverridden"], 1]);
});
