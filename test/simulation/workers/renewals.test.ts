import { expect, test } from "vitest";
import { awsError, conditionOf, images, simulateWorkers } from "../support/index.ts";

const ids = (cluster) => cluster.instances().map(({ id }) => id);
const annotate = (kind, name, key) => kind.patch(name, { metadata: { annotations: { [key]: "true" } } });
const successorIn = (cluster) =>
  cluster.machines.list().find(({ metadata }) => metadata.annotations?.["drover.io/replaces"]);

test.each([
  ["in two weeks", {}],
  ["within the hour", { inSeconds: 3000 }],
])("a refused replacement for a retirement %s is shown, and lets the corrected class roll", async (_, when) => {
  const { sim, cluster } = await simulateWorkers();
  sim.intercept(async (call, proceed) => {
    const isRefused = call.label === "ec2:CreateFleet" && JSON.stringify(call.aws.input).includes("m5.large");
    return isRefused ? Promise.reject(awsError("InvalidParameterValue", "no such type")) : proceed();
  });
  sim.ec2.retire(ids(cluster)[2], when);
  await sim.run("2m");
  expect(conditionOf(cluster.deployments.get("workers"), "Stalled")).toMatchObject({
    status: "True",
    message: expect.stringContaining("no such type"),
  });

  cluster.classes.patch("general", { spec: { providerSpec: { instanceTypes: ["c5.2xlarge"] } } });
  await sim.run("5s");
  await sim.converge("10m");
  expect(cluster.instances().map(({ type }) => type)).toEqual(Array(3).fill("c5.2xlarge"));
});

test("a retirement within the hour does not wait for a paused rollout that holds the surge", async () => {
  const { sim, cluster } = await simulateWorkers();
  const retiring = cluster.instances()[2];
  cluster.classes.patch("general", { spec: { providerSpec: { image: images.second } } });
  await sim.until(() => cluster.instances().length === 4);
  cluster.deployments.patch("workers", { spec: { paused: true } });
  await sim.run("1m");
  sim.ec2.retire(retiring.id, { inSeconds: 1800 });
  await sim.until(() => retiring.state === "terminated", "5m");
  expect(cluster.instances()).toHaveLength(4);
});

test("the pause annotation stops a replacement by age that is under way", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1, maxAge: "3m" } });
  const [old] = cluster.instances();
  await sim.until(() => cluster.instances().length === 2);
  annotate(cluster.deployments, "workers", "drover.io/paused");
  await sim.run("2m");
  expect(old.state).toBe("running");
  cluster.deployments.patch("workers", { metadata: { annotations: { "drover.io/paused": null } } });
  await sim.until(() => old.state === "terminated", "2m");
});

test("the autoscaler's mark on a successor gives up that pair's place, and no other", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { minReadySeconds: 60 } });
  const before = ids(cluster);
  cluster.deployments.patch("workers", { spec: { maxAge: "1m" } });
  await sim.until(() => successorIn(cluster)?.spec.providerID);
  const successor = successorIn(cluster);
  const replaced = cluster.instanceOf(successor.metadata.annotations["drover.io/replaces"]).id;
  // Without the mark, this one would go first.
  cluster.hang(
    before.find((id) => id !== replaced),
    { atOnce: true },
  );
  await sim.run("5s");

  annotate(cluster.machines, successor.metadata.name, "drover.io/delete-machine");
  cluster.deployments.patch("workers", { spec: { replicas: 2, maxAge: null } });
  await sim.run("1m");
  expect(ids(cluster)).toEqual(before.filter((id) => id !== replaced));
});

test("a reboot that is long over replaces nothing when the policy changes", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1 } });
  const before = ids(cluster);
  const notice = () => cluster.machines.list()[0].status.interruption;
  sim.ec2.scheduleReboot(before[0], { inSeconds: 60 });
  await sim.until(notice);
  expect(await sim.until(() => !notice(), "70m")).toBeGreaterThan(3_600_000);
  cluster.deployments.patch("workers", { spec: { template: { spec: { interruption: { reboot: "Replace" } } } } });
  await sim.run("2m");
  expect(ids(cluster)).toEqual(before);
});
