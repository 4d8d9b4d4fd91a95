import { expect, test } from "vitest";
import { plain } from "../../../lib/cli/output.ts";
import { awaitRollout } from "../../../lib/cli/rollout/progress.ts";
import { readReport } from "../../../lib/cli/status/report.ts";
import { renderTree } from "../../../lib/cli/status/tree.ts";
import { UsageError } from "../../../lib/cli/usage.ts";
import { explain } from "../../../lib/cli/why/explain.ts";
import { parseSubject, readFacts } from "../../../lib/cli/why/facts.ts";
import { renderWhy } from "../../../lib/cli/why/text.ts";
import { disruptionPolicy } from "../../../sandbox/simulation/manifests.ts";
import { ask, SCRIPT } from "../../../sandbox/simulation/topics/upgrades/requests.ts";
import { images, machineClass, simulateWorkers } from "../support/index.ts";
import { finish, operate, workers } from "./support.ts";

const why = async (world, object) =>
  explain(await finish(world, readFacts(operate(world).connection, parseSubject([object]))));
const text = async (world, object) => renderWhy(await why(world, object), world.sim.now());
const annotated = (annotations) => ({ metadata: { annotations } });

test.each([
  [["machine/a"], { kind: "Machine", name: "a" }],
  [["Machines.drover.io", "a"], { kind: "Machine", name: "a" }],
  [["no/ip-1.ec2.internal"], { kind: "Node", name: "ip-1.ec2.internal" }],
])("%j names %j", (words, subject) => expect(parseSubject(words)).toEqual(subject));

test.each([
  [["workers-1"], "machine/workers-1 or node/workers-1"],
  [["pod/a/b/c"], "nor pod/NAME"],
  [["machine"], "neither machine/NAME nor node/NAME"],
  [["machine/a", "machine/b"], "neither"],
  [["machine/../secrets"], "neither"],
  [["node/a?watch=1"], "neither"],
])("%j is a mistake: %s", (words, message) => {
  expect(() => parseSubject(words)).toThrow(UsageError);
  expect(() => parseSubject(words)).toThrow(message);
});

test("why tells why a machine was launched and is kept, by either name, and refuses what is not Drover's", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 1, maxAge: "720h" } });
  const { sim, cluster } = world;
  const [first] = cluster.machines.list();
  const node = first.status.nodeRef.name;
  expect(await text(world, `node/${node}`)).toMatch(
    new RegExp(
      `^Machine ${first.metadata.name} \\(Node ${node}, instance i-\\w+\\) is Running
  Launched: +\\d+s ago, to make up the replicas of MachineDeployment/workers
  Kept: +nothing asks for it to go; it is due for MaxAge at 2026-02-04T\\S+$`,
    ),
  );
  cluster.nodes.patch(node, annotated({ "karpenter.sh/do-not-disrupt": "true" }));
  expect((await why(world, `machine/${first.metadata.name}`)).kept.message).toContain(
    "the Node has the annotation karpenter.sh/do-not-disrupt",
  );

  cluster.runWorkload({ replicas: 1, minAvailable: 1 });
  await sim.run("5s");
  sim.ec2.interrupt(cluster.instanceOf(first).id);
  await sim.run("15s");
  const { deadline } = cluster.machines.get(first.metadata.name).status.interruption;
  expect(await why(world, `node/${node}`)).toMatchObject({
    disruption: { reason: "Interrupted", stage: "Draining" },
    kept: undefined,
    waitingFor: [{ until: new Date(deadline).toISOString() }],
  });
  const next = cluster.machines.list().find(({ metadata }) => metadata.name !== first.metadata.name);
  expect(await text(world, `machine/${next.metadata.name}`)).toContain(
    `to take the place of ${first.metadata.name} (Interrupted)`,
  );

  cluster.nodes.create({ metadata: { name: "theirs" }, spec: { providerID: "aws:///us-east-1a/i-0123" } });
  await expect(why(world, "node/theirs")).rejects.toThrow("Node theirs is not Drover's");
  await expect(why(world, "node/absent")).rejects.toThrow("there is no Node absent");
  await expect(why(world, "machine/absent")).rejects.toThrow("there is no Machine absent in the namespace drover");
});

const roll = ({ cluster }) => cluster.apply(machineClass({ providerSpec: { image: images.second } }));
const rolloutStatus = (world) =>
  finish(world, awaitRollout(operate(world).connection, workers, { limitMs: 0, tell() {} }));
const status = async (world) =>
  renderTree(await finish(world, readReport(operate(world).connection)), world.sim.now(), { paint: plain });

test("why, status and rollout status name the pod that holds a machine, and when that ends", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 1 } });
  const { sim, cluster } = world;
  cluster.runWorkload({ name: "job", replicas: 1, pod: annotated({ "drover.io/do-not-disrupt": "true" }) });
  await sim.run("5s");
  const { name } = cluster.machines.list()[0].metadata;
  roll(world);
  await sim.run("1m");

  const pod = `default/${cluster.pods.list()[0].metadata.name}`;
  const { heldSince, successors } = JSON.parse(cluster.machines.get(name).metadata.annotations["drover.io/disruption"]);
  const until = new Date(Date.parse(heldSince) + 86_400_000).toISOString();
  expect((await why(world, `machine/${name}`)).waitingFor).toMatchObject([{ pods: [pod], until }]);
  expect((await text(world, `machine/${name}`)).split("\n").slice(2)).toEqual([
    expect.stringMatching(`^  Going: +Rollout, decided \\w+ ago; now Held; successor ${successors}$`),
    `  Waiting:   for the do-not-disrupt pod ${pod}`,
    `  Until:     ${until.slice(0, 19)}Z (in 23h)`,
  ]);
  const blocker = `Machine ${name}: waiting for the do-not-disrupt pod ${pod}, until ${until}`;
  expect((await rolloutStatus(world)).message).toContain(blocker);
  expect(await status(world)).toContain(blocker);
  expect(await status(world)).toMatch(new RegExp(`${name} .*Running: Rollout\n.*do-not-disrupt pod ${pod}`));
});

test.each([
  ["a pause", { paused: true }, undefined, { reason: "Paused" }],
  [
    "a window",
    { maintenanceWindows: [{ schedule: "0 2 * * *", duration: "1h" }] },
    undefined,
    { reason: "OutsideMaintenanceWindow", until: "2026-01-05T02:00:00.000Z" },
  ],
  ["a budget", {}, { budgets: [{ machines: 0 }] }, { reason: "WaitingForBudget" }],
])("every machine whose new taint waits for %s says so, and so does status", async (_, spec, policy, wait) => {
  const world = await simulateWorkers({ deployment: { replicas: 2 } });
  const { sim, cluster } = world;
  if (policy) cluster.apply(disruptionPolicy(policy));
  const nodeTemplate = { taints: [{ key: "gpu", effect: "NoExecute" }] };
  cluster.deployments.patch("workers", { spec: { ...spec, template: { spec: { nodeTemplate } } } });
  await sim.run("10s");
  for (const { metadata } of cluster.machines.list()) {
    expect(await why(world, `machine/${metadata.name}`)).toMatchObject({
      disruption: { reason: "Rollout", stage: "Pending", inPlace: true },
      waitingFor: [wait],
    });
  }
});

test("rollout status names a pod that is slow to stop, and why does not promise that drainTimeout ends that", async () => {
  const world = await simulateWorkers({ bootSeconds: 10, deployment: { replicas: 1 } });
  const { sim, cluster } = world;
  cluster.runWorkload({ replicas: 1, graceSeconds: 10_800 });
  await sim.run("5s");
  const { name } = cluster.machines.list()[0].metadata;
  roll(world);
  await sim.run("3m");
  const message = `waiting until ${new Date(cluster.pods.get("web-1").metadata.deletionTimestamp).toISOString()} for default/web-1 to stop`;
  expect((await rolloutStatus(world)).message).toContain(`Machine ${name}: ${message}`);
  expect((await why(world, `machine/${name}`)).waitingFor).toEqual([{ reason: "WaitingForPodShutdown", message }]);
});

test("why gives no end to a blocked drain for a taint, which has none", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 1 } });
  const { sim, cluster } = world;
  cluster.runWorkload({ replicas: 1, minAvailable: 1 });
  await sim.run("5s");
  const nodeTemplate = { taints: [{ key: "gpu", effect: "NoExecute" }] };
  cluster.deployments.patch("workers", { spec: { template: { spec: { nodeTemplate } } } });
  await sim.run("70s");
  const message = expect.stringContaining("cannot evict default/web-1");
  const { waitingFor } = await why(world, `machine/${cluster.machines.list()[0].metadata.name}`);
  expect(waitingFor).toEqual([{ reason: "DrainBlocked", message }]);
  expect(await rolloutStatus(world)).toMatchObject({ message });
});

test("the owner's Ready message names the budget that blocks an upgrade's drain", async () => {
  const { sim, cluster } = await simulateWorkers({ class: { upgrade: SCRIPT }, deployment: { replicas: 1 } });
  cluster.runWorkload({ replicas: 1, minAvailable: 1 });
  await sim.run("5s");
  ask(cluster.deployments, "workers", "version=1.34.2");
  await sim.run("70s");
  const ready = cluster.deployments.get("workers").status.conditions.find(({ type }) => type === "Ready");
  expect(ready.message).toContain("cannot evict default/web-1");
  expect((await rolloutStatus({ sim, cluster })).message).toContain("cannot evict default/web-1");
});

test("an annotation's text stays on its line, and sends the terminal no command", async () => {
  const world = await simulateWorkers({ deployment: { replicas: 1 } });
  const { name } = world.cluster.machines.list()[0].metadata;
  world.cluster.machines.patch(name, annotated({ "drover.io/replaces": "a\n\x1b[2Jb" }));
  expect(await text(world, `machine/${name}`)).toContain("to take the place of a [2Jb (");
});
