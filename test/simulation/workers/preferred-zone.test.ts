import { expect, test } from "vitest";
import { disruptionPolicy } from "../../../sandbox/simulation/manifests.ts";
import { conditionOf, machineClass, machineDeployment, simulate, simulateWorkers } from "../support/index.ts";

const ZONE = "us-east-1b";
const preferring = (zone) => ({ metadata: { annotations: { "drover.io/preferred-zone": zone } } });
const placesOf = (instances) => instances.map(({ zone, capacityType }) => `${zone} ${capacityType}`);
const oneType = { providerSpec: { instanceTypes: ["m5.large"] } };

/** Scales up by one Machine, which has the preference before its launch reads it. */
async function addPreferring({ sim, cluster }) {
  const replicas = cluster.machines.list().length + 1;
  cluster.deployments.patch("workers", { spec: { replicas } });
  await sim.until(() => cluster.machines.list().length === replicas, "10s");
  const { name } = cluster.machines.list().find(({ spec }) => !spec.providerID).metadata;
  cluster.machines.patch(name, preferring(ZONE));
  return name;
}

test.each(["Balanced", "Any"])("under %s, Machines that prefer a zone launch there in one call", async (zoneSpread) => {
  const { sim, cluster } = await simulateWorkers({ deployment: { zoneSpread, template: preferring(ZONE) } });
  expect(placesOf(cluster.instances())).toEqual(Array(3).fill(`${ZONE} Spot`));
  expect(sim.callsTo("ec2:CreateFleet")).toHaveLength(1);
});

test.each([
  ["a zone that the class does not offer", preferring("eu-west-1a"), ["us-east-1a Spot"]],
  ["a failureDomain", { ...preferring(ZONE), spec: { failureDomain: "us-east-1c" } }, ["us-east-1c Spot"]],
])("the preference yields to %s at once", async (_, template, places) => {
  const { sim, cluster } = await simulate();
  cluster.apply(machineClass(), machineDeployment({ replicas: 1, template }));
  await sim.converge("1m");
  expect(placesOf(cluster.instances())).toEqual(places);
});

test("on-demand in the preferred zone comes before spot in another", async () => {
  const { sim, cluster } = await simulate();
  sim.ec2.limitCapacity({ zone: ZONE, capacityType: "Spot" }, 0);
  cluster.apply(machineClass(), machineDeployment({ replicas: 1, template: preferring(ZONE) }));
  await sim.converge("1m");
  expect(placesOf(cluster.instances())).toEqual([`${ZONE} OnDemand`]);
});

test("an empty zone is waited for visibly, delays no other Machine, and is given up after five minutes", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1 } });
  sim.ec2.limitCapacity({ zone: ZONE }, 0);
  const name = await addPreferring({ sim, cluster });
  const madeAt = sim.now();
  const waitingFor = () => conditionOf(cluster.machines.get(name), "Ready")?.reason;
  await sim.until(() => waitingFor() === "WaitingForCapacity", "10s");

  sim.ec2.interrupt(cluster.instances()[0].id);
  await sim.until(() => sim.ec2.instances().length === 2, "3s");
  await sim.run("3m");
  expect(waitingFor()).toBe("WaitingForCapacity");

  await sim.until(() => cluster.machines.get(name).spec.providerID, "3m");
  expect((sim.now() - madeAt) / 1000).toBeCloseTo(300, -1);
  expect(cluster.instanceOf(name).capacityType).toBe("Spot");
  expect(sim.callsTo("ec2:CreateFleet").length).toBeLessThan(40);
});

test("capacity that returns to the preferred zone is taken within half a minute", async () => {
  const { sim, cluster } = await simulateWorkers({ deployment: { replicas: 1 } });
  const lift = sim.ec2.limitCapacity({ zone: ZONE }, 0);
  const name = await addPreferring({ sim, cluster });
  await sim.run("70s");
  lift();
  await sim.until(() => cluster.machines.get(name).spec.providerID, "30s");
  expect(placesOf([cluster.instanceOf(name)])).toEqual([`${ZONE} Spot`]);
});

test("a return to spot takes spot in its zone or nothing", async () => {
  const { sim, cluster } = await simulate();
  const lift = sim.ec2.limitCapacity({ capacityType: "Spot" }, 0);
  cluster.apply(machineClass(), machineDeployment({ replicas: 1, returnToSpotAfter: "1m" }));
  await sim.converge();
  const [{ zone }] = cluster.instances();
  const liftZone = sim.ec2.limitCapacity({ zone, capacityType: "Spot" }, 0);
  lift();
  await sim.run("7m");
  expect(placesOf(sim.ec2.instances())).toEqual([`${zone} OnDemand`]);

  liftZone();
  await sim.until(() => sim.ec2.instances().length === 2, "3m");
  expect(placesOf(sim.ec2.instances())).toEqual([`${zone} OnDemand`, `${zone} Spot`]);
});

test.each([
  ["another type in its zone", {}, true],
  ["another zone, where its own has no other pool", oneType, false],
])("the successor for a rebalance takes %s", async (_, classSpec, staysInZone) => {
  const { sim, cluster } = await simulateWorkers({
    class: classSpec,
    deployment: { replicas: 1, zoneSpread: "Any", template: { spec: { interruption: { rebalance: "Replace" } } } },
  });
  const [old] = cluster.instances();
  sim.ec2.rebalance(old.id);
  await sim.until(() => cluster.instances().length === 2, "1m");
  const [, successor] = cluster.instances();
  expect([successor.zone === old.zone, successor.type === old.type, successor.capacityType]).toEqual([
    staysInZone,
    !staysInZone,
    "Spot",
  ]);
});

test("the pool at risk is avoided though the advice has waited for longer than a set remembers it", async () => {
  const { sim, cluster } = await simulateWorkers({
    class: oneType,
    deployment: { replicas: 1, template: { spec: { interruption: { rebalance: "Replace" } } } },
  });
  const [old] = cluster.instances();
  cluster.apply(disruptionPolicy({ budgets: [{ machines: 0 }] }));
  sim.ec2.rebalance(old.id);
  await sim.run("11m");
  expect(cluster.instances()).toHaveLength(1);
  cluster.apply(disruptionPolicy({ budgets: [{ machines: 1 }] }));
  await sim.until(() => cluster.instances().length === 2, "2m");
  expect(cluster.instances()[1].zone).not.toBe(old.zone);
});
