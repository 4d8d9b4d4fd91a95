import { expect, test } from "vitest";
import { allRun, simulatePool } from "../provisioning/support.ts";
import { evictionsIn, plan, simulateWaste, typesIn } from "./support.ts";

/** Nodes that take no pod, so that the cluster is read in several batches. */
function pad({ nodes }, count) {
  for (let i = 0; i < count; i++)
    nodes.create({ metadata: { name: `other-${i}` }, spec: { taints: [{ key: "other", effect: "NoSchedule" }] } });
}

test("a small pool's machines are merged among many other Nodes, and no step lists every pod", async () => {
  const { sim, cluster } = await simulatePool({ pool: { consolidation: { policy: "Never" } } });
  for (const name of ["a", "b", "c"])
    await allRun(
      sim,
      cluster.runWorkload({ name, replicas: 1, deployment: true, requests: { cpu: "1200m" }, graceSeconds: 5 }),
    );
  pad(cluster, 210);
  const from = sim.calls.length;
  cluster.pools.patch("general", { spec: { consolidation: { policy: "WhenCheaper", after: "0s" } } });
  await sim.until(() => String(typesIn(cluster)) === "c6i.xlarge", "10m");
  const lists = sim.calls.slice(from).filter(({ label }) => label.startsWith("GET /api/v1/pods?"));
  expect(lists.filter(({ label }) => !/fieldSelector|watch=true|limit=1(&|$)/.test(label))).toEqual([]);
});

test("the pauses of a batch's load do not lengthen the wait for a small saving", async () => {
  const { sim, cluster } = await simulatePool({ pool: { consolidation: { after: "1m" } } });
  const web = cluster.runWorkload({ replicas: 1, deployment: true, requests: { cpu: "500m", memory: "1Gi" } });
  const cache = cluster.runWorkload({ name: "cache", replicas: 1, deployment: true, requests: { memory: "4Gi" } });
  await allRun(sim, web);
  pad(cluster, 110);
  for (const replicas of [2, 1]) {
    await sim.run("12m");
    web.scale(replicas);
  }
  cache.scale(0);
  expect(await sim.until(() => String(typesIn(cluster)) === "c6i.large", "9m")).toBeGreaterThan(4 * 60_000);
});

test("a pod whose rule spans a topology that a batch cannot see is not moved", async () => {
  const world = await simulateWaste({ web: { replicas: 1 } });
  const { sim, cluster, node } = world;
  cluster.nodes.patch(node, { metadata: { labels: { rack: "1" } } });
  const term = { topologyKey: "rack", labelSelector: { matchLabels: { app: "web" } } };
  const pod = { spec: { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } } };
  await allRun(
    sim,
    cluster.runWorkload({ name: "near", replicas: 1, deployment: true, requests: { cpu: "100m" }, pod }),
  );
  pad(cluster, 110);
  world.begin();
  await sim.run("4m");
  expect([typesIn(cluster), evictionsIn(cluster)]).toEqual([["c6i.4xlarge"], []]);
});

test("plan lists once the move of a machine that is read with every batch", async () => {
  const world = await simulateWaste();
  world.cluster.pools.patch("general", { spec: { headroom: [{ cpu: "100m", count: 1 }] } });
  await world.sim.run("70s");
  pad(world.cluster, 110);
  expect((await plan(world)).moves).toHaveLength(1);
});
