import { expect, test } from "vitest";
import { UsageError } from "../../../lib/cli/usage.ts";
import { explain } from "../../../lib/cli/why/explain.ts";
import { parseSubject, readFacts } from "../../../lib/cli/why/facts.ts";
import { renderWhy } from "../../../lib/cli/why/text.ts";
import { simulateWorkers } from "../support/index.ts";
import { finish, operate } from "./support.ts";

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
  [["pod/web"], "ask about the pod's Node"],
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
  Kept: +no disruption is planned for it; it reaches its maxAge at 2026-02-04T\\S+$`,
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
