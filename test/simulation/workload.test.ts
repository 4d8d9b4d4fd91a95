import { expect, test } from "vitest";
import { simulateWorkers } from "./support/index.ts";

const taint = (cluster, { metadata }, effect) =>
  cluster.nodes.patch(metadata.name, { spec: { taints: [{ key: "gpu", effect }] } });

test("pods avoid a PreferNoSchedule taint, and a NoExecute taint deletes those that do not tolerate it", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 2 } });
  const [avoided, other] = cluster.nodes.list();
  taint(cluster, avoided, "PreferNoSchedule");
  const web = cluster.runWorkload({ replicas: 2, minAvailable: 2, deployment: true });
  const tolerations = [{ key: "gpu", operator: "Exists", effect: "NoExecute" }];
  cluster.runWorkload({ name: "trainer", replicas: 1, pod: { spec: { tolerations } } });
  await sim.run("5s");
  expect(cluster.pods.list().map(({ spec }) => spec.nodeName)).toEqual(Array(3).fill(other.metadata.name));

  taint(cluster, other, "NoExecute");
  await sim.run("35s");
  expect(cluster.podEnds.map(({ pod, by }) => `${pod} ${by}`)).toEqual([
    "web-1 taint-controller",
    "web-2 taint-controller",
  ]);
  expect(web.running().map(({ spec }) => spec.nodeName)).toEqual(Array(2).fill(avoided.metadata.name));
});

test("pods with requests fill the Nodes that they select, and the rest are Unschedulable until there is room", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 2 } });
  const web = cluster.runWorkload({ replicas: 5, requests: { cpu: "900m" }, nodeSelector: { pool: "workers" } });
  const lost = cluster.runWorkload({ name: "lost", replicas: 1, requests: {}, nodeSelector: { pool: "other" } });
  await sim.run("5s");
  expect([web.running().length, lost.running().length]).toEqual([4, 0]);
  expect(web.pending().map(({ status }) => status.conditions)).toMatchObject([
    [{ type: "PodScheduled", status: "False" }],
  ]);

  cluster.deployments.patch("workers", { spec: { replicas: 3 } });
  await sim.until(() => web.running().length === 5, "1m");
});
