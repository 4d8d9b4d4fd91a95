import { expect, test } from "vitest";
import { adopt } from "../../../lib/cli/adopt/adopt.ts";
import { planAdoption } from "../../../lib/cli/adopt/plan.ts";
import { release } from "../../../lib/cli/release/release.ts";
import { awaitRollout } from "../../../lib/cli/rollout/progress.ts";
import { foundControlPlane } from "../../../sandbox/simulation/topics/control-plane/found.ts";
import { controlPlaneClass, controlPlaneSet, simulateControlPlane } from "../control-plane/support.ts";
import { home, images, namesOf, simulate } from "../support/index.ts";
import { finish, identity, operate, statesOf } from "./support.ts";

const target = { kind: "ControlPlaneMachineSet", name: "cluster" };

test("a control plane is adopted with no change to etcd, without a worker among it, and then rolls", async () => {
  const world = await simulate({ bootSeconds: 3 });
  const { sim, cluster } = world;
  // The hosts are wanted without the Machines that they are founded with.
  const { etcd, hosts } = foundControlPlane(cluster);
  for (const name of namesOf(cluster.machines.list())) cluster.machines.delete(name);
  const worker = sim.ec2.launch(home, { tags: { "drover.io/cluster": "demo" } });
  cluster.apply(controlPlaneClass(), controlPlaneSet({ state: "Inactive" }));
  await sim.until(() => cluster.readyNodes().length === 4 && cluster.classes.get("control-plane").status.resolved);
  await sim.run("5s");
  for (const { tags } of [...hosts, worker]) delete tags["drover.io/cluster"];

  const operator = operate(world);
  const planFor = (some) => finish(world, planAdoption({ target, instances: some.map(({ id }) => id) }, operator));
  await expect(planFor([...hosts.slice(1), worker])).rejects.toThrow("has no label node-role");
  await expect(planFor(hosts.slice(1))).rejects.toThrow("name 3 instances");
  await finish(world, adopt(await planFor(hosts), operator));
  cluster.controlPlanes.patch("cluster", { spec: { state: "Active" } });
  await sim.run("5m");
  const rolledOut = () => finish(world, awaitRollout(operator.connection, target, { limitMs: 3_600_000, tell() {} }));
  expect([(await rolledOut()).state, etcd.history, statesOf(world)]).toEqual([
    "Complete",
    [],
    Array(4).fill("running"),
  ]);

  cluster.classes.patch("control-plane", { spec: { providerSpec: { image: images.second } } });
  expect((await rolledOut()).state).toBe("Complete");
  expect(hosts.filter(({ ended }) => ended)).toHaveLength(3);
});

test("a release as a control plane starts to roll leaves no Machine held and no instance tagged", async () => {
  const world = await simulateControlPlane();
  const { sim, cluster } = world;
  world.setImage(images.second);
  await sim.until(() => world.set().status.creating);
  const { connection, hosts } = operate(world);
  await finish(world, release(connection, hosts, identity));
  await sim.run("5m");
  expect([
    cluster.machines.list().flatMap(({ metadata }) => metadata.finalizers ?? []),
    await hosts.owned(),
    world.changes(),
  ]).toEqual([[], [], ""]);
});
