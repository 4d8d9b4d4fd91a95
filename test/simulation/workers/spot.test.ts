import { expect, test } from "vitest";
import {
  conditionOf,
  home,
  imageParameter,
  images,
  machineClass,
  machineDeployment,
  simulate,
  simulateWorkers,
} from "../support/index.ts";

const ids = (cluster) => cluster.instances().map(({ id }) => id);
const zones = (cluster) =>
  cluster
    .instances()
    .map(({ zone }) => zone.at(-1))
    .sort()
    .join("");
const onDemand = (cluster) => cluster.instances().filter(({ capacityType }) => capacityType === "OnDemand");
const workers = (cluster) => cluster.deployments.get("workers");
const edit = (cluster, spec) => cluster.deployments.patch("workers", { spec });

test("a pool that was just reclaimed is avoided for ten minutes, while others remain", async () => {
  const { sim, cluster } = await simulateWorkers({ class: { providerSpec: { instanceTypes: ["m5.large"] } } });
  const { id, zone } = cluster.instances()[0];
  sim.ec2.interrupt(id);
  await sim.run("2m");
  expect(cluster.sets.list()[0].status.reclaimedPools).toMatchObject([
    { zone, instanceType: "m5.large", capacityType: "Spot" },
  ]);
  expect(cluster.instances().map((instance) => instance.zone)).not.toContain(zone);
  await sim.run("9m");
  edit(cluster, { replicas: 4 });
  await sim.converge();
  expect([cluster.instances().at(-1).zone, cluster.sets.list()[0].status.reclaimedPools]).toEqual([zone, undefined]);
});

test("the only pool is used again, though it was just reclaimed", async () => {
  const { sim, cluster } = await simulateWorkers({
    class: { providerSpec: { instanceTypes: ["m5.large"] } },
    deployment: { replicas: 1, template: { spec: { failureDomain: "us-east-1a" } } },
  });
  sim.ec2.interrupt(ids(cluster)[0]);
  await sim.until(() => sim.ec2.instances().length === 2, "5s");
  expect(onDemand(cluster)).toEqual([]);
});

test("lack of capacity is retried within 30 s, is visible, and is never Stalled", async () => {
  const { sim, cluster } = await simulate();
  const lift = sim.ec2.limitCapacity({}, 0);
  cluster.apply(machineClass(), machineDeployment({ progressDeadlineSeconds: 60 }));
  await sim.run("5m");
  const times = sim.callsTo("ec2:CreateFleet").map(({ at }) => at);
  expect(Math.max(...[...times, sim.now()].slice(1).map((at, i) => at - times[i]))).toBeLessThan(30_000);
  for (const object of [workers(cluster), ...cluster.sets.list(), ...cluster.machines.list()]) {
    expect([conditionOf(object, "Ready").reason, conditionOf(object, "Stalled").status]).toEqual([
      "WaitingForCapacity",
      "False",
    ]);
  }
  lift();
  await sim.until(() => cluster.instances().length === 3, "30s");
});

test("Balanced fills the emptiest zone, spills over, and keeps the balance on scale-down", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 5 } });
  expect(zones(cluster)).toBe("aabbc");
  sim.ec2.limitCapacity({ zone: "us-east-1c" }, 0);
  edit(cluster, { replicas: 9 });
  await sim.converge("2m");
  expect([zones(cluster), onDemand(cluster)]).toEqual(["aaaabbbbc", []]);
  edit(cluster, { replicas: 3 });
  await sim.converge();
  expect(zones(cluster)).toBe("abc");
});

test("Any leaves the zone to EC2, in one call", async () => {
  const { sim } = await simulateWorkers({ deployment: { replicas: 6, zoneSpread: "Any" } });
  const [call, ...others] = sim.callsTo("ec2:CreateFleet");
  expect([call.input.LaunchTemplateConfigs[0].Overrides.length, others]).toEqual([6, []]);
});

test("a machine that fell back is labelled and counted, stays while there is no spot, and returns when there is", async () => {
  const { sim, cluster } = await simulate();
  sim.aws.setFault("no-spot-capacity", true);
  cluster.apply(machineClass(), machineDeployment({ replicas: 2 }));
  await sim.converge();
  const before = ids(cluster);
  expect(workers(cluster).status.fallbackReplicas).toBe(2);
  for (const { metadata } of [...cluster.machines.list(), ...cluster.nodes.list()])
    expect(metadata.labels["drover.io/fallback"]).toBe("true");

  const calls = () => sim.callsTo("ec2:CreateFleet").length;
  const first = calls();
  await sim.run("29m");
  expect(calls()).toBe(first);
  await sim.run("12m");
  expect(calls()).toBeGreaterThan(first);
  expect([ids(cluster), sim.ec2.instances().length]).toEqual([before, 2]);

  sim.aws.setFault("no-spot-capacity", false);
  await sim.until(() => onDemand(cluster).length === 0, "10m");
  await sim.converge();
  expect(workers(cluster).status.fallbackReplicas).toBe(0);
});

async function withImageReference(deployment) {
  const world = await simulateWorkers({
    class: { providerSpec: { image: `ssm:${imageParameter}` } },
    deployment: { replicas: 1, ...deployment },
  });
  world.sim.aws.putParameter(home, imageParameter, images.second);
  return { ...world, running: () => world.cluster.instances().map(({ image }) => image) };
}

test("a set pins its image: a newer one sets ImageOutdated, and rolls only on a restart", async () => {
  const { sim, cluster, running } = await withImageReference();
  await sim.until(() => conditionOf(workers(cluster), "ImageOutdated").status === "True", "12m");
  edit(cluster, { replicas: 2 });
  await sim.run("5m");
  expect(running()).toEqual([images.first, images.first]);
  edit(cluster, { template: { metadata: { annotations: { "drover.io/restarted-at": "now" } } } });
  await sim.run("5m");
  expect([running(), conditionOf(workers(cluster), "ImageOutdated").status]).toEqual([
    [images.second, images.second],
    "False",
  ]);
});

test("with Automatic image updates, a newer image rolls by itself", async () => {
  const { sim, running } = await withImageReference({ imageUpdates: "Automatic" });
  await sim.until(() => String(running()) === images.second, "15m");
});

test("maxAge retires old machines", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 2, maxAge: "15m" } });
  const old = ids(cluster);
  expect(await sim.until(() => sim.ec2.instances().length > 2)).toBeGreaterThan(14 * 60_000);
  await sim.until(() => !ids(cluster).some((id) => old.includes(id)), "3m");
});

// The simulation starts at 00:00 UTC, which is 09:00 in Tokyo.
const maintenanceWindows = [{ schedule: "20 9 * * *", duration: "10m", timeZone: "Asia/Tokyo" }];

test.each([
  [
    "a rollout",
    {},
    (cluster) => cluster.classes.patch("general", { spec: { providerSpec: { image: images.second } } }),
  ],
  ["maxAge", { maxAge: "5m" }, () => {}],
])("a maintenance window gates %s", async (_, deployment, change) => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1, maintenanceWindows, ...deployment } });
  change(cluster);
  await sim.until(() => sim.ec2.instances().length === 2);
  expect(Math.floor(sim.elapsed() / 60_000)).toBe(20);
  await sim.until(() => sim.elapsed() > 31 * 60_000);
  const launched = sim.ec2.instances().length;
  await sim.run("15m");
  expect(sim.ec2.instances()).toHaveLength(launched);
});

test("interruptions, repairs and scaling ignore maintenance windows", async () => {
  const { sim, cluster } = await simulateWorkers({
    deployment: { maintenanceWindows, template: { spec: { healthTimeout: "1m" } } },
  });
  const old = ids(cluster);
  sim.ec2.interrupt(old[0]);
  sim.ec2.retire(old[1]);
  cluster.hang(old[2]);
  edit(cluster, { replicas: 4 });
  await sim.until(() => cluster.readyNodes().length === 4 && !ids(cluster).some((id) => old.includes(id)), "8m");
});

test.each([
  [{ schedule: "61 0 * * *" }, "61 0"],
  [{ timeZone: "Mars/Olympus" }, "Mars/Olympus"],
])("a window that cannot be read (%j) is named, and never opens", async (fault, text) => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1 } });
  edit(cluster, { maxAge: "1m", maintenanceWindows: [{ schedule: "* * * * *", duration: "1h", ...fault }] });
  await sim.run("5m");
  expect(conditionOf(workers(cluster), "Stalled")).toMatchObject({
    reason: "InvalidMaintenanceWindow",
    message: expect.stringContaining(text),
  });
  expect(sim.ec2.instances()).toHaveLength(1);
});
