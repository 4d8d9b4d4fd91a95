import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { deploymentFor } from "../../sandbox/simulation/installation.ts";
import { images, machineClass, machineDeployment, simulate, simulateWorkers } from "./support/index.ts";

test("a cluster that is removed keeps its machines, gets no call, and is taken up again when it is added back", async () => {
  const clusters = [{ name: "east" }, { name: "west" }];
  const { sim } = await simulate({ clusters });
  const west = sim.cluster("west");
  west.apply(machineClass(), machineDeployment({ replicas: 2 }));
  await sim.converge();
  const instances = west.instances();

  sim.world.redeploy(deploymentFor(clusters.slice(0, 1)));
  await sim.run("6m");
  const since = sim.now();
  west.deployments.patch("workers", { spec: { replicas: 3 } });
  await sim.run("20m");
  expect(sim.calls.filter(({ at, cluster }) => at >= since && cluster === "west")).toEqual([]);
  expect([west.instances(), west.readyNodes().length]).toEqual([instances, 2]);

  sim.world.redeploy(deploymentFor(clusters));
  await sim.converge("3m");
  expect(west.instances().slice(0, 2)).toEqual(instances);
  expect(sim.callsTo("ec2:TerminateInstances")).toEqual([]);
});

test("Drover publishes each of its own events with the fields that the manual gives", async () => {
  const template = { spec: { creationTimeout: "1m" } };
  const { sim, cluster } = await simulateWorkers({
    deployment: { replicas: 1, progressDeadlineSeconds: 90, template },
  });
  const details = {};
  sim.aws.onEvent(({ source, "detail-type": type, detail }, bus) => {
    if (source === "drover.io" && bus.endsWith("event-bus/drover")) details[type] = detail;
  });
  sim.ec2.interrupt(cluster.instances()[0].id);
  await sim.run("3m");
  cluster.apply(machineClass({ providerSpec: { image: images.bad } }));
  await sim.until(() => details["Rollout Stalled"] && details["Machine Failed"], "10m");
  cluster.apply(machineClass({ providerSpec: { image: images.second } }));
  await sim.until(() => details["Rollout Finished"], "10m");

  const rows = readFileSync("docs/operations.md", "utf8").matchAll(/^\| `((?:Machine|Rollout) \w+)`.*\|([^|]*)\|$/gm);
  const always = ["cluster", "namespace", "name", "reason", "message"];
  const documented = [...rows].map(([, type, more]) => [type, [...always, ...more.match(/(?<=`)\w+(?=`)/g)].sort()]);
  const published = Object.entries(details).map(([type, detail]) => [type, Object.keys(detail).sort()]);
  expect(Object.fromEntries(published)).toEqual(Object.fromEntries(documented));
});
