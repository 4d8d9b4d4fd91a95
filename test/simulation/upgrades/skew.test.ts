import { expect, test } from "vitest";
import { imageWith } from "../../../sandbox/simulation/topics/upgrades/images.ts";
import { conditionOf } from "../support/index.ts";
import { fleet } from "./support.ts";

const useImage = ({ sim, cluster }, version) =>
  cluster.classes.patch(cluster.classes.list()[0].metadata.name, {
    spec: { providerSpec: { image: imageWith(sim, version) } },
  });
const setServer = ({ cluster }, version) => Object.assign(cluster.api, { version: () => version });

test.each([
  ["v1.35.0", /\(v1.35.0\) is newer than the API server \(v1.34.3\): upgrade the control plane first/],
  ["v1.30.9", /\(v1.30.9\) is more than three .* \(v1.34.3\): use an image with Kubernetes 1.31 to 1.34/],
])("a rollout onto the kubelet %s removes no old machine, and says why", async (version, why) => {
  const workers = await fleet({ replicas: 2 });
  const { sim, cluster, object } = workers;
  const old = cluster.instances();
  useImage(workers, version);
  await sim.run("30s");
  const cause = { status: "True", reason: "VersionSkew", message: expect.stringMatching(why) };
  expect(conditionOf(object(), "Stalled")).toMatchObject(cause);

  await sim.run("25m");
  const [added, ...more] = sim.ec2.instances().filter((each) => !old.includes(each));
  const machine = cluster.machines.list().find(({ spec }) => spec.providerID === added.providerID);
  expect(conditionOf(machine, "Ready")).toMatchObject({ ...cause, status: "False" });
  expect([more, cluster.instances(), workers.cordoned()]).toEqual([[], [...old, added], []]);
  expect(object().status.availableReplicas).toBe(2);

  setServer(workers, version);
  await sim.converge();
  expect(workers.versions()).toEqual([version, version]);
});

test("machines that already serve with a skew stay, and stay available to a rollout's budget", async () => {
  const workers = await fleet({ replicas: 2 });
  const { sim, cluster, object } = workers;
  const old = cluster.instances();
  setServer(workers, "v1.38.0");
  await sim.run("25m");
  expect([cluster.instances(), object().status.availableReplicas]).toEqual([old, 2]);

  workers.ask("version=1.34.2");
  await workers.reaches("Failed");
  expect([workers.upgrade().reason, workers.cordoned(), workers.runs()]).toEqual(["TooOldForAPIServer", [], []]);

  workers.ask(null);
  useImage(workers, "v1.38.0");
  await sim.until(() => old.every(({ ended }) => ended));
  const asked = sim.calls.filter(({ label }) => label === "GET /version");
  // A step whose write conflicts runs again in the same invocation.
  expect([...new Set(asked.map(({ invocation }) => invocation))]).toHaveLength(2 + 1 + 2);
});

test("a channel that leads past the API server stops at its first machine", async () => {
  const workers = await fleet({ replicas: 2 });
  workers.commands.onKubeletRestart((instance) => Object.assign(instance, { kubeletVersion: "v1.35.0" }));
  workers.ask("channel=1.35/stable");
  await workers.reaches("Failed");
  await workers.sim.run("3m");
  expect([workers.upgrade().reason, workers.versions()]).toEqual(["NewerThanAPIServer", ["v1.34.1", "v1.35.0"]]);
});
