import { expect, test } from "vitest";
import { simulateWorkers } from "../support/index.ts";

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
