import { expect, test } from "vitest";
import { ConfigMaps } from "../../../lib/kube/kinds.ts";
import { emptyOfferingsOf } from "../../../lib/model/pool/offers.ts";
import { conditionOf, home, images, machineClass, namesOf } from "../support/index.ts";
import { annotationOf, buy, NEVER, simulatePool } from "./support.ts";

const OPEN = { providerSpec: { instanceTypes: null } };
const fleets = (sim) => sim.callsTo("ec2:CreateFleet");
const typesIn = ({ input }) => [...new Set(JSON.stringify(input).match(/\b[a-z]\d\w*\.\w*large/g))];

test("a purchase is launched as bought, and its Node takes no pod before it has its type's labels", async () => {
  const { sim, cluster, pool } = await simulatePool({ class: OPEN, purchases: [] });
  const open = [];
  cluster.api.store.onChange(({ resource, object }) => {
    if (resource.kind === "Node" && !object.spec.taints?.some(({ key }) => key === "drover.io/unlabeled"))
      open.push(object.metadata.labels);
  });
  const [name] = buy(sim, cluster, { zone: "us-east-1b", instanceTypes: ["c6i.xlarge", "c5.xlarge"] });
  await sim.converge();

  expect(fleets(sim).map(typesIn)).toEqual([["c6i.xlarge", "c5.xlarge"]]);
  const { type, zone } = cluster.instanceOf(name);
  expect(zone).toBe("us-east-1b");
  expect(open[0]).toMatchObject({
    "drover.io/pool": "general",
    "drover.io/capacity-type": "Spot",
    "drover.io/instance-family": type.split(".")[0],
    "drover.io/instance-cpu": "4",
  });
  const { price } = JSON.parse(annotationOf(cluster.machines.get(name), "offering"));
  expect(pool().status).toMatchObject({ machines: 1, resources: { cpu: "4" }, hourlyCost: expect.closeTo(price, 3) });
});

/** The family label of each Node, each time that it is written without the taint that keeps pods off. */
function watchOpenNodes(cluster) {
  const families = [];
  cluster.api.store.onChange(({ resource, object }) => {
    if (resource.kind === "Node" && !object.spec.taints?.some(({ key }) => key === "drover.io/unlabeled"))
      families.push(object.metadata.labels["drover.io/instance-family"]);
  });
  return families;
}

test("a replacement has its type's labels, though its class no longer offers the type", async () => {
  const maintenanceWindows = [{ schedule: "0 0 1 6 *", duration: "30m" }];
  const { sim, cluster, names } = await simulatePool({ pool: { ...NEVER, maintenanceWindows } });
  for (const type of ["c6i.xlarge", "c5.xlarge"]) {
    cluster.apply(machineClass({ providerSpec: { instanceTypes: [type] } }));
    await sim.run("5s");
  }
  const families = watchOpenNodes(cluster);
  sim.ec2.interrupt(cluster.instanceOf(names[0]).id);
  await sim.until(
    () => cluster.machines.list().some(({ metadata, status }) => metadata.name !== names[0] && status.joinedAt),
    "15s",
  );
  expect(families.at(-1)).toMatch(/^m(6i|5)$/);
  expect(families).not.toContain(undefined);
});

test.each([
  ["is opened with its labels once they are back", "8s", false],
  ["is opened without its labels after 20 s, and gets them later", "30s", true],
])("a Node whose class's offerings are lost %s", async (_, outage, isOpened) => {
  const { sim, cluster } = await simulatePool({ pool: NEVER, purchases: [] });
  const pause = (value) =>
    cluster.classes.patch("general", { metadata: { annotations: { "drover.io/paused": value } } });
  pause("true");
  const configMaps = cluster.home.collection(ConfigMaps, cluster.namespace);
  configMaps.delete(cluster.classes.get("general").status.offerings.configMap);
  sim.world.recycle();
  const families = watchOpenNodes(cluster);
  const [name] = buy(sim, cluster, {});
  await sim.until(() => cluster.nodes.list().length > 0);
  await sim.run(outage);
  expect([families.length > 0, Boolean(cluster.machines.get(name).status.joinedAt)]).toEqual([isOpened, isOpened]);

  pause(null);
  await sim.until(() => families.at(-1), isOpened ? "3m" : "10s");
  expect(families.includes(undefined)).toBe(isOpened);
  await sim.run("3s");
  const { price } = JSON.parse(annotationOf(cluster.machines.get(name), "offering"));
  expect(cluster.pools.get("general").status.hourlyCost).toBeCloseTo(price, 4);
});

test("a purchase with no capacity is given up at once, and does not delay the next", async () => {
  const { sim, cluster } = await simulatePool({ purchases: [] });
  sim.ec2.limitCapacity({ zone: "us-east-1a", capacityType: "Spot" }, 0);
  const [name] = buy(sim, cluster, {});
  await sim.until(() => fleets(sim).length > 0);
  await sim.until(() => !cluster.machines.get(name), "3s");
  expect(emptyOfferingsOf(cluster.sets.list(), sim.now())).toMatchObject([
    { zone: "us-east-1a", instanceType: "m6i.large", capacityType: "Spot" },
    { zone: "us-east-1a", instanceType: "m5.large", capacityType: "Spot" },
  ]);

  buy(sim, cluster, { zone: "us-east-1b" });
  await sim.until(() => cluster.instances().length > 0, "3s");
  await sim.converge();
  expect([fleets(sim).length, cluster.machines.list().length]).toEqual([2, 1]);
});

test("a purchase that meets a quota waits, and others go past it", async () => {
  const { sim, cluster, pool } = await simulatePool({ pool: NEVER, purchases: [] });
  const lift = sim.ec2.limitVcpus(home, "OnDemand", 0);
  const [waiting] = buy(sim, cluster, { capacityType: "OnDemand", capacityTypes: ["OnDemand"] });
  await sim.until(() => conditionOf(pool(), "Stalled").reason === "QuotaExceeded", "3m");
  expect(fleets(sim)).toHaveLength(3);
  buy(sim, cluster, {});
  await sim.until(() => cluster.instances().length === 1, "3s");
  lift();
  await sim.converge();
  expect(cluster.instanceOf(waiting).capacityType).toBe("OnDemand");
  expect(cluster.machines.get(waiting).metadata.labels["drover.io/fallback"]).toBeUndefined();
});

test("a warning's replacement is requested before any pod leaves, in the same zone and another pool", async () => {
  const { sim, cluster, names } = await simulatePool();
  const warned = cluster.instanceOf(names[0]);
  sim.ec2.interrupt(warned.id);
  let askedAt;
  sim.intercept((call, proceed) => {
    if (call.label === "ec2:CreateFleet") askedAt ??= sim.now();
    return proceed();
  });
  await sim.until(() => cluster.podEnds.length > 0, "15s");
  expect(askedAt).toBeLessThan(Math.min(cluster.podEnds[0].askedAt, warned.warning.at + 2000));
  expect(typesIn(fleets(sim)[1])).toEqual(["m6i.large", "m5.large"].filter((type) => type !== warned.type));
  await sim.converge();
  expect(cluster.instances()).toMatchObject([{ zone: warned.zone, capacityType: "Spot" }]);
});

test("with no other spot pool it falls back to on-demand, and later returns to spot", async () => {
  const pool = { ...NEVER, returnToSpotAfter: "11m" };
  const { sim, cluster, names } = await simulatePool({ pool, purchases: [{ instanceTypes: ["m5.large"] }] });
  sim.ec2.interrupt(cluster.instanceOf(names[0]).id);
  await sim.until(() => cluster.instances()[1]?.capacityType === "OnDemand", "5s");
  await sim.converge();
  await sim.until(() => cluster.instances().length === 1 && cluster.instances()[0].capacityType === "Spot", "13m");
  expect(sim.ec2.instances()).toHaveLength(3);
});

test("a replacement that may not fall back is given up once, and a machine that is deleted or never joins gets none", async () => {
  const purchases = [{ capacityTypes: ["Spot"] }, { zone: "us-east-1b" }];
  const { sim, cluster, names } = await simulatePool({
    purchases,
    pool: { template: { spec: { creationTimeout: "1m" } } },
  });
  sim.ec2.limitCapacity({ zone: "us-east-1a", capacityType: "Spot" }, 0);
  const made = new Set();
  cluster.home.store.onChange(({ resource, object }) => resource.kind === "Machine" && made.add(object.metadata.name));
  sim.ec2.interrupt(cluster.instanceOf(names[0]).id);
  cluster.machines.delete(names[1]);
  await sim.until(() => cluster.machines.list().length === 0, "2m");
  expect([made.size, sim.ec2.instances().length]).toEqual([3, 2]);

  cluster.apply(machineClass({ providerSpec: { image: images.bad } }));
  await sim.run("10s");
  buy(sim, cluster, { zone: "us-east-1b" });
  await sim.run("3m");
  expect([namesOf(cluster.machines.list()), sim.ec2.instances().length]).toEqual([[], 3]);
});
