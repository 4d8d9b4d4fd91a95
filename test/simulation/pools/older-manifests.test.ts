import { expect, test } from "vitest";
import { machinePool } from "../../../sandbox/simulation/manifests.ts";
import released from "../../fixtures/released/a5cf503/installation.json" with { type: "json" };
import { machineClass, machineDeployment, simulate } from "../support/index.ts";

test("under manifests from before pools nothing complains of them, and a pool works once today's are applied", async () => {
  const { sim, cluster } = await simulate({ clusters: [{ name: "demo", installed: false }] });
  for (const manifest of released.manifests) cluster.api.apply(manifest);
  cluster.apply(machineClass(), machineDeployment({ replicas: 1 }));
  await sim.converge();
  await sim.run("2m");
  expect(sim.logs.map(({ message }) => message)).toContain("watching");
  expect(sim.logs.filter((line) => /machinepools/.test(JSON.stringify(line)))).toEqual([]);

  sim.install();
  cluster.apply(machinePool());
  await sim.converge("2m");
});
