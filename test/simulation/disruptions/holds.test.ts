import { describe, expect, test } from "vitest";
import { startJob } from "../../../sandbox/simulation/topics/disruptions/incidents.ts";
import { simulateControlPlane } from "../control-plane/support.ts";
import { images, namesOf } from "../support/index.ts";
import { DEDICATED, HELD, isCordoned, SURGELESS, simulateFleets, withTaints, withTemplate } from "./support.ts";

const KEYS = ["drover.io/do-not-disrupt", "karpenter.sh/do-not-disrupt"];

describe("a held pod", () => {
  test.each([
    [KEYS[0], {}],
    [KEYS[1], {}],
    [KEYS[0], SURGELESS],
  ])("under %s keeps its machine, cordoned, while the others roll (%j)", async (key, strategy) => {
    const world = await simulateFleets({ workers: { replicas: 3, ...strategy } });
    const { sim, cluster, first, job, roll, gone, stays, endOf, ready } = world;
    const [held, ...others] = first();
    const name = await job(held, { [key]: "true" });
    roll();
    await gone(others, "5m");
    await sim.run("2m");
    expect([stays(held), isCordoned(cluster.nodeOf(held)), endOf(name)]).toEqual([true, true, undefined]);
    expect(ready("workers")).toMatchObject({ status: "False", message: expect.stringContaining(name) });

    cluster.pods.patchStatus(name, { phase: "Succeeded" });
    await gone([held], "2m");
    await sim.converge();
    expect(sim.leaks()).toEqual([]);
  });

  test.each([
    ["false", { [KEYS[0]]: "false" }],
    ["only against consolidation", { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" }],
  ])("whose hold is %s delays no rollout", async (_, annotations) => {
    const { first, job, roll, gone } = await simulateFleets({ workers: {} });
    await job(first()[0], annotations);
    roll();
    await gone(first(), "1m");
  });

  test("with a duration is evicted once that long has passed since its start", async () => {
    const { sim, first, job, roll, gone, endOf } = await simulateFleets({ workers: {} });
    const startedAt = sim.now();
    const name = await job(first()[0], { [KEYS[1]]: "4m" });
    await sim.run("2m");
    roll();
    await gone();
    expect((endOf(name).askedAt - startedAt) / 1000).toSatisfy((seconds) => seconds >= 239 && seconds < 270);
  });

  test("is evicted holdTimeout after the cordon, with a Warning, however short drainTimeout is", async () => {
    const world = await simulateFleets({ workers: withTemplate({ holdTimeout: "4m", drainTimeout: "30s" }) });
    const { sim, cluster, first, job, roll, gone, endOf, cordons } = world;
    const name = await job(first()[0]);
    roll();
    await sim.until(() => cordons.length > 0);
    const cordonedAt = sim.now();
    await gone();
    expect(endOf(name)).toMatchObject({ how: "evicted", hadGrace: true });
    expect((endOf(name).askedAt - cordonedAt) / 1000).toSatisfy((seconds) => seconds >= 238 && seconds < 270);
    expect(
      cluster.events().filter(({ type, reason }) => type === "Warning" && reason === "HoldOverridden"),
    ).not.toEqual([]);
  });

  test("on each of three machines stalls no other, and their timeouts run side by side", async () => {
    const world = await simulateFleets({ workers: { replicas: 5, ...withTemplate({ holdTimeout: "6m" }) } });
    const { sim, cluster, first, job, roll, gone, stays, extremes } = world;
    const [held, others] = [first().slice(0, 3), first().slice(3)];
    for (const machine of held) await job(machine);
    roll();
    await gone(others, "4m");
    await sim.until(() => held.every((machine) => isCordoned(cluster.nodeOf(machine))), "2m");
    expect(held.map(stays)).toEqual([true, true, true]);
    await gone(held, "8m");
    expect(extremes.usable).toBe(5);
  });

  test("gets its Node back when the rollout is reverted", async () => {
    const { sim, cluster, first, job, roll, cordons, endOf } = await simulateFleets({ workers: {} });
    const name = await job(first()[0]);
    roll();
    await sim.until(() => cordons.length > 0);
    roll(images.first);
    await sim.run("5s");
    await sim.converge("5m");
    await sim.run("10s");
    expect([namesOf(cluster.machines.list()), endOf(name), sim.leaks()]).toEqual([namesOf(first()), undefined, []]);
  });

  test("leaves a person's cordon in place when the rollout is reverted", async () => {
    const { sim, cluster, first, job, roll } = await simulateFleets({ workers: {} });
    const [held] = first();
    await job(held);
    cluster.nodes.patch(held.status.nodeRef.name, { spec: { unschedulable: true } });
    roll();
    await sim.run("1m");
    roll(images.first);
    await sim.run("2m");
    expect(isCordoned(cluster.nodeOf(held))).toBe(true);
  });

  test("that starts while the successor boots is heeded", async () => {
    const { sim, cluster, first, job, roll, stays } = await simulateFleets({ workers: {} }, { bootSeconds: 30 });
    roll();
    await sim.until(() => cluster.instances().length === 2);
    await job(first()[0]);
    await sim.run("2m");
    expect(stays(first()[0])).toBe(true);
  });

  test.each([
    ["an in-place upgrade", ({ upgrade }) => upgrade("workers")],
    ["age", ({ edit }) => edit("workers", { maxAge: "30s" })],
    ["a NoExecute taint", ({ edit }) => edit("workers", withTaints(DEDICATED))],
    ["a retirement in two weeks", ({ sim, cluster }) => sim.ec2.retire(cluster.instances().map(({ id }) => id))],
  ])("delays %s of its own machine, and of no other", async (_, start) => {
    const world = await simulateFleets({ workers: { replicas: 2 } }, { busy: false });
    const { sim, cluster, first, job, endOf } = world;
    const [held, other] = first();
    const [name, bystander, ordinary] = [await job(held), await job(held, {}), await job(other, {})];
    start(world);
    await sim.run("150s");
    expect([endOf(name), endOf(bystander), endOf(ordinary)?.how]).toEqual([undefined, undefined, "evicted"]);
    expect(isCordoned(cluster.nodeOf(held))).toBe(true);

    world.annotate(cluster.pods, name, { [KEYS[0]]: null });
    await sim.until(() => endOf(name)?.how === "evicted", "2m");
  });

  test("on a control-plane machine lets the other members roll first", async () => {
    const { sim, cluster, hosts, setImage, etcd } = await simulateControlPlane();
    const name = startJob(cluster, hosts[0].privateDnsName, HELD);
    await sim.run("30s");
    setImage(images.second);
    await sim.until(() => hosts.slice(1).every(({ state }) => state === "terminated"), "15m");
    await sim.run("2m");
    expect(cluster.podEnds.filter(({ pod }) => pod === name)).toEqual([]);

    cluster.pods.delete(name);
    await sim.until(() => hosts[0].state === "terminated", "10m");
    await sim.converge();
    expect(etcd.members).toHaveLength(3);
  });
});

describe.each(["nodes", "machines"])("a hold on one of the %s", (kind) => {
  test.each(KEYS)("by %s has no timeout and no cordon, and stalls no other", async (key) => {
    const world = await simulateFleets({ workers: { replicas: 3, ...withTemplate({ holdTimeout: "30s" }) } });
    const { sim, cluster, first, roll, gone, cordons, annotate, ready } = world;
    const [held, ...others] = first();
    const name = kind === "nodes" ? held.status.nodeRef.name : held.metadata.name;
    annotate(cluster[kind], name, { [key]: "true" });
    roll();
    await gone(others, "5m");
    await sim.run("2m");
    expect(cordons).not.toContain(held);
    expect(ready("workers").message).toContain(key);

    annotate(cluster[kind], name, { [key]: null });
    await gone([held], "2m");
  });
});

test.each([
  ["a spot warning", ({ sim, cluster }) => sim.ec2.interrupt(cluster.instances()[0].id)],
  ["a deletion by hand", ({ cluster, first }) => cluster.machines.delete(first()[0].metadata.name)],
  ["a scale-down", ({ edit }) => edit("workers", { replicas: 0 })],
])("%s overrides the holds of a machine that a rollout waits for, with a Warning", async (_, befall) => {
  const world = await simulateFleets({ workers: {} });
  const { sim, cluster, first, job, roll, cordons, endOf } = world;
  const name = await job(first()[0]);
  roll();
  await sim.until(() => cordons.length > 0);
  befall(world);
  await sim.until(() => endOf(name), "30s");
  expect(endOf(name)).toMatchObject({ how: "evicted", hadGrace: true });
  expect(cluster.events().filter(({ type, message }) => type === "Warning" && message.includes(name))).not.toEqual([]);
});
