import { expect, test } from "vitest";
import { conditionOf } from "../support/index.ts";
import { oneMachine } from "./support.ts";

test("a machine is drained, upgraded and given back, and SSM's event wakes the step", async () => {
  const { sim, cluster, ask, runs, reaches, annotation, events, upgrade, commands, object } = await oneMachine();
  Object.assign(commands.timings, { upgradeMs: 31_000, readLagMs: 0 });
  sim.aws.behaviour.readLagMs = 0;
  cluster.runWorkload({ replicas: 2 });
  await sim.run("5s");
  ask(" version=v1.34.2\n");
  await sim.until(() => runs().length > 0);
  expect([annotation("status"), object().status.phase]).toEqual(["in-progress", "Upgrading"]);
  expect(cluster.podEnds.map(({ hadGrace }) => hadGrace)).toEqual([true, true]);
  await sim.until(() => runs()[0].exit);
  // The timer alone looks every 15 s by now.
  expect(await reaches("Verifying")).toBeLessThan(3000);
  await sim.until(() => annotation("status") === "done" && object().status.phase === "Running");
  await sim.run("2s");

  expect(runs().map(({ variables }) => variables)).toEqual([
    { DROVER_UPGRADE_TO: "version=v1.34.2", DROVER_UPGRADE_KIND: "version", DROVER_UPGRADE_VALUE: "1.34.2" },
  ]);
  expect(upgrade()).toMatchObject({ attempts: 1, exitCode: 0, output: "upgraded to version=v1.34.2\n" });
  expect([annotation("release"), object().status.kubeletVersion]).toEqual(["version=v1.34.2", "v1.34.2"]);
  expect(events()).toEqual(["InProgress", "Done"]);
});

test("with every event lost, timers and sweeps finish it", async () => {
  const { sim, cluster, ask, versions } = await oneMachine();
  sim.aws.setFault("lose-events", true);
  cluster.losesWatchEvents = true;
  ask("version=1.34.2");
  await sim.converge("3m");
  expect(versions()).toEqual(["v1.34.2"]);
});

test("a request that cannot be met fails at once, with its reason, and touches nothing", async () => {
  const { sim, cluster, ask, upgrade, annotation, object } = await oneMachine();
  const nodes = cluster.nodes.list();
  for (const [request, reason, message] of [
    ["version=1.34.2; reboot", "InvalidRequest", /malformed/],
    ["x".repeat(100_000), "InvalidRequest", /longer than 512/],
    ["version=1.34.0", "Downgrade", /downgrade from v1.34.1/],
    ["version=1.36.0", "SkipsMinorVersion", /to 1.35 first/],
    ["version=1.35.0", "NewerThanAPIServer", /API server \(v1.34.3\)/],
  ]) {
    ask(request);
    await sim.run("3s");
    expect(upgrade()).toMatchObject({ state: "Failed", reason, message: expect.stringMatching(message), attempts: 0 });
    expect([annotation("status"), object().status.phase]).toEqual(["failed", "Running"]);
    expect(conditionOf(object(), "Stalled")).toMatchObject({ status: "True", reason });
  }
  ask("version=1.34.1");
  await sim.converge("10s");
  expect([cluster.nodes.list(), sim.callsTo("SendCommand")]).toEqual([nodes, []]);
});

test("a class without an upgrade fails the request, and giving it one starts over", async () => {
  const { sim, cluster, ask, reaches, upgrade, runs } = await oneMachine(null);
  ask("channel=1.34/stable");
  await reaches("Failed", "5s");
  expect(upgrade().message).toMatch(/MachineClass general has no upgrade/);
  cluster.classes.patch("general", { spec: { upgrade: { script: "true" } } });
  await sim.converge();
  expect([upgrade().release, runs().length]).toEqual(["channel=1.34/stable", 1]);
});

test("retries are bounded, and the host stays out of service until the request is removed", async () => {
  const { sim, ask, reaches, upgrade, runs, cordoned, annotation, events, commands } = await oneMachine();
  commands.handle(() => ({ finish: () => ({ exitCode: 7, output: `${"x".repeat(30_000)}\ndisk full\n` }) }));
  ask("version=1.34.2");
  await reaches("Retrying");
  expect(upgrade()).toMatchObject({
    attempts: 1,
    exitCode: 7,
    output: expect.stringMatching(/^x{1989}\ndisk full\n$/),
  });
  const retryAt = Date.parse(upgrade().nextRetryAt);
  await sim.run("10m");

  expect(runs()[1].startedAt).toBeGreaterThan(retryAt);
  expect(upgrade()).toMatchObject({
    state: "Failed",
    attempts: 3,
    message: expect.stringMatching(/code 7: disk full/),
  });
  expect([runs().length, cordoned().length, annotation("status"), upgrade().nextRetryAt]).toEqual([
    3,
    1,
    "failed",
    undefined,
  ]);
  ask(null);
  await sim.converge("10s");
  expect([annotation("status"), events()]).toEqual([undefined, ["InProgress", "Failed", "Cancelled"]]);
});

test("a command that succeeds and changes nothing is not done, and is not run again", async () => {
  const { sim, cluster, ask, reaches, upgrade, runs, commands, annotation } = await oneMachine({ timeout: "1m" });
  commands.handle(() => ({ finish: () => ({ exitCode: 0 }) }));
  ask("version=1.34.2");
  await reaches("Failed");
  expect(upgrade()).toMatchObject({ reason: "NotVerified", message: expect.stringMatching(/shows v1.34.1/) });
  await sim.run("2m");
  expect(annotation("release")).toBeUndefined();

  cluster.instanceOf("single").kubeletVersion = "v1.34.2";
  cluster.nodes.patchStatus(cluster.nodeOf("single").metadata.name, { nodeInfo: { kubeletVersion: "v1.34.2" } });
  await sim.converge("2m");
  expect(runs()).toHaveLength(1);
});

test("going back to the release runs the command if a later one has changed the host, and only then", async () => {
  const { sim, ask, reaches, upgrade, runs, cordoned } = await oneMachine({ maxAttempts: 1 });
  const returnFrom = async (request) => {
    ask(request);
    await reaches("Failed");
    sim.aws.setFault("fail-upgrades", false);
    ask("revision=1");
    await reaches("Done");
  };
  const requests = () => runs().map(({ variables }) => variables.DROVER_UPGRADE_TO);
  ask("revision=1");
  await reaches("Done");

  await returnFrom("revision=two");
  expect(requests()).toEqual(["revision=1"]);

  sim.aws.setFault("fail-upgrades", true);
  await returnFrom("revision=2");
  expect(requests()).toEqual(["revision=1", "revision=2", "revision=1"]);
  expect([upgrade().release, cordoned()]).toEqual(["revision=1", []]);
});

test("a budget holds the drain, is named, and is never overridden", async () => {
  const { sim, cluster, ask, reaches, upgrade, object, cordoned, runs } = await oneMachine({}, { drainTimeout: "2m" });
  cluster.runWorkload({ replicas: 1, minAvailable: 1 });
  await sim.run("5s");
  ask("version=1.34.2");
  await sim.run("1m");
  expect(conditionOf(object(), "Ready").message).toMatch(/web-1.*budget web/i);
  await reaches("Failed");
  expect([upgrade().reason, cordoned(), runs(), cluster.podEnds]).toEqual(["DrainTimeout", [], [], []]);
});

test("drain: false leaves the Node and its pods alone", async () => {
  const { sim, cluster, ask, versions } = await oneMachine({ drain: false });
  cluster.runWorkload({ replicas: 1 });
  const patches = sim.callsTo("PATCH /api/v1/nodes").length;
  ask("version=1.34.2");
  await sim.converge();
  expect([versions(), cluster.podEnds, sim.callsTo("PATCH /api/v1/nodes").length]).toEqual([["v1.34.2"], [], patches]);
});

test("someone else's cordon stays", async () => {
  const { cluster, ask, reaches, cordoned } = await oneMachine();
  cluster.nodes.patch(cluster.nodeOf("single").metadata.name, { spec: { unschedulable: true } });
  ask("version=1.34.2");
  await reaches("Done");
  expect(cordoned()).toHaveLength(1);
});

test("an agent that comes late is waited for, and one that dies in mid-command causes no second run", async () => {
  const { sim, cluster, ask, upgrade, runs, commands } = await oneMachine();
  const { id } = cluster.instanceOf("single");
  commands.timings.upgradeMs = 8000;
  sim.clock.after(60_000, commands.disconnect(id));
  ask("channel=1.34/stable");
  await sim.run("30s");
  expect(upgrade()).toMatchObject({ attempts: 1, message: expect.stringMatching(/not registered with SSM/) });
  await sim.until(() => runs().length > 0);
  commands.restartAgent(id);
  await sim.converge();
  expect([upgrade().attempts, runs().length]).toEqual([2, 1]);
});

test("a document whose outcome is unknown is not sent again", async () => {
  const { sim, ask, reaches, upgrade, runs, commands } = await oneMachine({ document: "Mine", timeout: "1m" });
  commands.putDocument("Mine", { parameters: ["upgradeTo"] });
  commands.timings.upgradeMs = 1_800_000;
  ask("revision=12");
  await reaches("Failed");
  await sim.run("2m");
  expect(upgrade().reason).toBe("CommandLost");
  expect(runs()).toMatchObject([{ document: "Mine", variables: { upgradeTo: "revision=12" } }]);
});

test.each([null, "channel=1.34/stable"])(
  "a command that SSM lost track of is seen through, with its Node cordoned, when the request becomes %s",
  async (request) => {
    const { sim, cluster, ask, upgrade, runs, commands, cordoned } = await oneMachine();
    commands.timings.upgradeMs = 40_000;
    ask("version=1.34.2");
    await sim.until(() => runs().length > 0);
    ask(request);
    commands.restartAgent(cluster.instanceOf("single").id);
    await sim.run("30s");
    expect([upgrade().request, upgrade().attempts, cordoned().length]).toEqual(["version=1.34.2", 2, 1]);
    await sim.converge();
    expect([upgrade().release, runs().length]).toEqual(request ? [request, 2] : ["version=1.34.2", 1]);
  },
);

test.each(["version=1.34.2", "version=1.34.3"])(
  "a machine whose Node is deleted in mid-drain runs no command for %s, and is judged by its health again",
  async (request) => {
    const { sim, cluster, ask, upgrade, runs, object } = await oneMachine();
    cluster.runWorkload({ replicas: 1, minAvailable: 1 });
    await sim.run("5s");
    ask("version=1.34.2");
    await sim.run("30s");
    cluster.nodes.delete(object().status.nodeRef.name);
    ask(request);
    await sim.run("1m");
    expect([upgrade().state, upgrade().reason, object().status.phase]).toEqual(["Cancelled", "NodeGone", "Unhealthy"]);
    expect(runs()).toEqual([]);
  },
);

test("a failing command that costs its machine the Node ends as a failure", async () => {
  const { sim, cluster, ask, reaches, upgrade, object } = await oneMachine();
  sim.aws.setFault("fail-upgrades", true);
  ask("version=1.34.2");
  await reaches("Retrying");
  cluster.nodes.delete(object().status.nodeRef.name);
  await reaches("Failed", "3m");
  expect(upgrade()).toMatchObject({ reason: "CommandFailed", attempts: 3 });
});
