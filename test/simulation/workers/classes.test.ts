import { expect, test } from "vitest";
import {
  conditionOf,
  images,
  machineClass,
  machineDeployment,
  namesOf,
  secret,
  simulate,
  simulateWorkers,
} from "../support/index.ts";

const fromSecret = { bootstrap: { type: "Custom", userDataSecretRef: { name: "join" } } };

test.each([
  ["an unknown field", { providerSpec: { instanceType: "m5.large" } }, /^providerSpec\.instanceType: unknown field/],
  ["a missing field", { providerSpec: { image: null } }, /^providerSpec\.image: /],
  [
    "a missing image",
    { providerSpec: { image: "ami-0123456789abcdef0" } },
    /^providerSpec\.image: .*ami-0123456789abcdef0/,
  ],
  [
    "a missing subnet",
    { providerSpec: { subnets: [{ type: "ID", id: "subnet-0123456789abcdef0" }] } },
    /^providerSpec\.subnets/,
  ],
  [
    "oversized user data",
    { bootstrap: { userData: `#!/bin/sh\n${"#".repeat(17_000)}` } },
    /^bootstrap\.userData: .*16384/,
  ],
  ["a missing Secret", fromSecret, /^bootstrap\.userDataSecretRef: there is no Secret join/],
])("a class with %s names the field, launches nothing and recovers", async (_, spec, message) => {
  const { sim, cluster } = await simulate();
  cluster.apply(machineClass(spec), machineDeployment());
  await sim.run("3m");
  const found = cluster.classes.get("general");
  expect(conditionOf(found, "Ready")).toMatchObject({ status: "False", message: expect.stringMatching(message) });
  expect(conditionOf(found, "Stalled").status).toBe("True");
  expect(conditionOf(cluster.deployments.get("workers"), "Stalled").message).toContain(
    conditionOf(found, "Ready").message,
  );
  expect([cluster.machines.list(), sim.ec2.instances()]).toEqual([[], []]);

  cluster.classes.patch("general", {
    spec: {
      providerSpec: { instanceType: null, ...machineClass().spec.providerSpec },
      bootstrap: { type: "AL2023", userData: null, userDataSecretRef: null },
    },
  });
  await sim.converge("2m");
});

test("while its class is broken, a deployment still scales and replaces from its snapshot", async () => {
  const { sim, cluster } = await simulateWorkers();
  cluster.classes.patch("general", { spec: { providerSpec: { image: "ami-0123456789abcdef0" } } });
  cluster.deployments.patch("workers", { spec: { replicas: 4 } });
  sim.ec2.terminate(cluster.instances()[0].id);
  await sim.run("3m");
  expect(cluster.readyNodes()).toHaveLength(4);
  expect(new Set(cluster.instances().map(({ image }) => image))).toEqual(new Set([images.first]));
  expect(conditionOf(cluster.deployments.get("workers"), "Stalled").reason).toBe("ClassNotReady");
});

test("a throttle does not make a class unready", async () => {
  const { sim, cluster } = await simulateWorkers();
  sim.ec2.throttle();
  await sim.run("25m");
  expect(sim.callsTo("ec2:DescribeImages").some(({ error }) => error)).toBe(true);
  expect(conditionOf(cluster.classes.get("general"), "Ready").status).toBe("True");
});

test.each([false, true])("editing a user-data Secret rolls, with watches lost: %s", async (losesWatchEvents) => {
  const { sim, cluster } = await simulate();
  cluster.apply(
    secret("join", { userData: "#!/bin/sh\none\n" }),
    machineClass(fromSecret),
    machineDeployment({ revisionHistoryLimit: 0 }),
  );
  await sim.converge();
  cluster.losesWatchEvents = losesWatchEvents;
  cluster.secrets.patch("join", { data: { userData: btoa("#!/bin/sh\ntwo\n") } });
  await sim.until(() => cluster.instances().some(({ userData }) => userData.includes("two")), "3m");
  await sim.until(() => cluster.instances().every(({ userData }) => userData.includes("two")));
  await sim.until(() => cluster.secrets.list().length === 2);
});

test("a class and its Secret are held while in use, and let go after", async () => {
  const { sim, cluster } = await simulate();
  cluster.apply(secret("join", { value: "#!/bin/sh\n" }), machineClass(fromSecret), machineDeployment());
  await sim.converge();
  const before = namesOf(cluster.machines.list());
  cluster.secrets.delete("join");
  cluster.classes.delete("general");
  await sim.run("5m");
  expect(conditionOf(cluster.classes.get("general"), "Terminating").message).toContain("MachineDeployment workers");
  expect(cluster.secrets.get("join")).toBeDefined();
  expect(namesOf(cluster.machines.list())).toEqual(before);

  cluster.deployments.delete("workers");
  await sim.until(() => cluster.classes.list().length + cluster.secrets.list().length === 0, "5m");
  expect(cluster.instances()).toEqual([]);
});

test("a deployment of a provider that is not loaded says so, and nothing is enqueued for it", async () => {
  const { sim, cluster } = await simulate();
  cluster.apply(
    machineClass({ provider: "metal" }),
    machineDeployment({ template: { spec: { classRef: { provider: "metal" } } } }),
  );
  await sim.run("3m");
  expect(conditionOf(cluster.deployments.get("workers"), "Stalled")).toMatchObject({
    reason: "UnknownProvider",
    message: expect.stringContaining("metal"),
  });
  expect(JSON.stringify(sim.callsTo("sqs:SendMessage"))).not.toContain("metal");
});
