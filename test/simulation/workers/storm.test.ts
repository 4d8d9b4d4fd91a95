import { expect, test } from "vitest";
import { machineClass, machineDeployment, simulate, simulateWorkers } from "../support/index.ts";

test("200 of 300 machines are warned in ten seconds, while a zone is out of spot and EC2 throttles", async () => {
  const { sim, cluster } = await simulateWorkers({
    deployment: { replicas: 300, strategy: { rollingUpdate: { maxSurge: "10%" } } },
  });
  cluster.runWorkload({ replicas: 300, minAvailable: 280 });
  await sim.run("20s");

  // The other zones have spot for only half of what is needed, so that some machines must fall back.
  const lifts = [
    sim.ec2.limitCapacity({ zone: "us-east-1a", capacityType: "Spot" }, 0),
    sim.ec2.limitCapacity({ capacityType: "Spot" }, 100),
    sim.ec2.throttle({ share: 0.9 }),
  ];
  const callsBefore = sim.calls.length;
  const warned = cluster.instances().slice(0, 200);
  for (const [i, { id }] of warned.entries()) sim.clock.after(i * 50, () => sim.ec2.interrupt(id));
  await sim.run("3m");

  const replacements = sim.ec2.instances().slice(300);
  expect(replacements).toHaveLength(200);
  expect(Math.max(...replacements.map(({ launchedAt }, i) => launchedAt - warned[i].warning.at))).toBeLessThan(30_000);
  expect(sim.calls.some(({ error }) => error === "RequestLimitExceeded")).toBe(true);
  expect(replacements.filter(({ capacityType }) => capacityType === "OnDemand")).toHaveLength(100);
  // Waiting must not turn into a flood of its own.
  expect(sim.calls.length - callsBefore).toBeLessThan(200 * 250);
  expect(cluster.podEnds.length).toBeGreaterThanOrEqual(200);
  expect(cluster.podEnds.filter(({ hadGrace }) => !hadGrace)).toEqual([]);

  for (const lift of lifts) lift();
  const isOnSpot = () => cluster.instances().every(({ capacityType }) => capacityType === "Spot");
  for (let minutes = 0; minutes < 60 && !isOnSpot(); minutes++) await sim.run("1m");
  expect(isOnSpot()).toBe(true);
  await sim.converge("5m");
});

test("several clusters' warnings are answered while the provider's queue gets nowhere", async () => {
  const { sim } = await simulate({ clusters: ["a", "b", "c"].map((name) => ({ name })) });
  for (const cluster of sim.clusters) cluster.apply(machineClass(), machineDeployment());
  await sim.converge();

  const isQueued = ({ functionName, messages }) => functionName === "aws" && messages[0].group !== undefined;
  sim.intercept((call, proceed) => (isQueued(call.invocation) ? new Promise(() => {}) : proceed()));
  for (const cluster of sim.clusters) for (const { id } of cluster.instances().slice(0, 2)) sim.ec2.interrupt(id);
  await sim.run("3s");
  expect(sim.clusters.map((cluster) => cluster.instances().length)).toEqual([5, 5, 5]);
});

test("warnings that reach one set singly, in quick succession, still share their launches", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 40, zoneSpread: "Any" } });
  const before = sim.callsTo("ec2:CreateFleet").length;
  for (const [i, { id }] of cluster.instances().entries()) sim.clock.after(i * 200, () => sim.ec2.interrupt(id));
  await sim.run("15s");
  expect(sim.ec2.instances()).toHaveLength(80);
  expect(sim.callsTo("ec2:CreateFleet").length - before).toBeLessThan(20);
});

test("during an upgrade, a warning that the first release's reader takes gets its one replacement", async () => {
  const { sim, cluster } = await simulateWorkers();
  // That release's mapping feeds `warnings` to aws-events until the deploy ends. Today's reader gets nothing here.
  const bodies = [];
  sim.intercept((call, proceed) => {
    const warning = call.invocation.messages.find(({ body }) => body.includes("Interruption Warning"));
    if (!warning) return proceed();
    bodies.push(warning.body);
    return new Promise(() => {});
  });
  sim.ec2.interrupt(cluster.instances()[0].id);
  await sim.until(() => bodies.length > 0, "2s");
  void sim.world.invoke("aws-events", { Records: [{ messageId: "1", receiptHandle: "1", body: bodies[0] }] });
  await sim.until(() => sim.ec2.instances().length === 4, "3s");
  await sim.converge();
  expect(sim.ec2.instances()).toHaveLength(4);
});
