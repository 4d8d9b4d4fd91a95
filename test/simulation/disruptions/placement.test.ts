import { expect, test } from "vitest";
import { rolling, SURGELESS, simulateFleets, zoneOf } from "./support.ts";

const zonesOf = (objects) => objects.map(zoneOf).sort();

test.each([2, 3])(
  "a default rollout of three machines leaves no zone without a usable Node (seed %i)",
  async (seed) => {
    const { cluster, roll, gone, usable } = await simulateFleets({ workers: { replicas: 3 } }, { seed });
    const counts = new Set();
    cluster.api.store.onChange(() => counts.add(new Set(usable().map(zoneOf)).size));
    roll();
    await gone();
    expect([...counts]).toEqual([3]);
  },
);

test.each([
  ["a rollout", {}, ({ roll }) => roll()],
  ["a rollout with no surge", SURGELESS, ({ roll }) => roll()],
  ["age", {}, ({ edit }) => edit("workers", { maxAge: "3m" })],
  ["a retirement", {}, ({ sim, cluster }) => sim.ec2.retire(cluster.instances().map(({ id }) => id))],
])("the successors of %s are in their predecessors' zones, though others are emptier", async (_, strategy, start) => {
  const world = await simulateFleets({ workers: { replicas: 0, ...strategy } }, { busy: false });
  const { sim, cluster, edit, gone } = world;
  const lifts = ["a", "b"].map((letter) => sim.ec2.limitCapacity({ zone: `us-east-1${letter}` }, 0));
  edit("workers", { replicas: 2 });
  await sim.converge();
  for (const lift of lifts) lift();
  const old = cluster.machines.list();
  // By then the set has forgotten which pools were empty.
  await sim.run("11m");
  start(world);
  await gone(old);
  await sim.until(() => cluster.readyNodes().length >= 2);
  expect(new Set(zonesOf(cluster.nodes.list()))).toEqual(new Set(["us-east-1c"]));
});

test.each([
  ["a rollout", {}, ({ roll }) => roll()],
  ["a rollout with a surge of two", rolling(2, 0), ({ roll }) => roll()],
  ["retirements", {}, ({ sim, cluster }) => sim.ec2.retire(cluster.instances().map(({ id }) => id))],
])("each pod moves once in %s", async (_, strategy, start) => {
  const world = await simulateFleets({ workers: { replicas: 4, ...strategy } }, { busy: false });
  const { sim, cluster, gone } = world;
  // Spreading alone would send each to an old Node that has none of its kind.
  for (const name of "abcd") cluster.runWorkload({ name, replicas: 3, minAvailable: 2, graceSeconds: 2 });
  await sim.run("5s");
  start(world);
  await gone();
  await sim.converge();
  expect(cluster.podEnds).toHaveLength(12);
  expect(sim.leaks()).toEqual([]);
});
