import { createProviderHandler, reportInterruption } from "kube-drover/driver";
import { expect, test } from "vitest";
import { warmClass, warmDeployment } from "../../../sandbox/simulation/topics/providers/pool.ts";
import { memoryCloud } from "../../unit/providers/memory-driver.ts";
import { conditionOf, home, machine, machineSet, simulate } from "../support/index.ts";

const providers = (name) => [{ name: "warm-pool", config: { rack: name }, secret: `key/${name}` }];
const clusters = [
  { name: "east", providers: providers("east") },
  { name: "west", providers: providers("west") },
  { name: "plain" },
];
const memoryClass = { ...warmClass(""), spec: { provider: "warm-pool", providerSpec: { size: "small" } } };

/** The provider is the driver in memory, as `wrap` presents it. Its machines get no Node. */
async function simulateProvider(wrap = (driver) => driver) {
  const { driver, servers } = memoryCloud(() => sim.now());
  const answers = [];
  const onEvent = async (event, host) => void answers.push(await reportInterruption(host, event));
  const handlers = { "warm-pool": createProviderHandler(wrap(driver), { onEvent }).on };
  const { sim, cluster } = await simulate({ clusters, handlers });
  async function report(event) {
    let outcome;
    void sim.world.invoke("warm-pool", event).then((result) => (outcome = result));
    await sim.until(() => outcome);
    return outcome.error?.message ?? answers.pop();
  }
  return { sim, cluster, servers, report };
}

test("a driver of five methods, even a class, gets each cluster's own config and secret", async () => {
  const seen = {};
  class Wrapped {
    #inner;
    constructor(inner) {
      const { createMachine, ...rest } = inner;
      this.#inner = inner;
      Object.assign(this, rest);
    }
    async createMachine(request, context) {
      seen[context.cluster.name] = [context.config, await context.secret()];
      return this.#inner.createMachine(request, context);
    }
  }
  const { sim, servers } = await simulateProvider((driver) => new Wrapped(driver));
  for (const name of ["east", "west"]) {
    sim.aws.putSecret(home, `key/${name}`, `secret of ${name}`);
    sim.cluster(name).apply(memoryClass, warmDeployment({ replicas: 1 }));
  }
  await sim.run("2m");
  expect(seen).toEqual({ east: [{ rack: "east" }, "secret of east"], west: [{ rack: "west" }, "secret of west"] });

  sim.cluster("west").deployments.delete("burst");
  await sim.until(() => sim.cluster("west").machines.list().length === 0);
  expect(servers.map(({ owner, state }) => `${owner} ${state}`).sort()).toEqual([
    "drover/east Running",
    "drover/west Terminated",
  ]);
  expect(sim.logs.filter(({ level }) => level === "error")).toEqual([]);
  expect(JSON.stringify(sim.logs)).not.toContain("secret of");
});

test("an interruption reaches its own cluster's Machine, and a bad report says what is wrong", async () => {
  const { sim, cluster, servers, report } = await simulateProvider();
  cluster.apply(memoryClass, warmDeployment({ replicas: 1 }));
  await sim.until(() => cluster.machines.list()[0]?.spec.providerID);
  const { name } = cluster.machines.list()[0].metadata;
  const warning = { cluster: "east", instanceId: "s-0", kind: "SpotWarning", deadline: sim.now() + 120_000 };

  expect(await report({ ...warning, cluster: "west" })).toBe(false);
  expect(await report({ ...warning, cluster: "plain" })).toMatch("no cluster named plain lists the provider");
  expect(await report({ ...warning, kind: "Gone" })).toMatch("at kind");
  expect(await report({ ...warning, deadline: warning.deadline / 1000 })).toMatch("epoch milliseconds");
  expect(await report({ ...warning, instanceId: servers[0].providerID })).toMatch("last segment");
  expect(cluster.machines.get(name).status.interruption).toBeUndefined();

  expect(await report(warning)).toBe(true);
  expect(cluster.machines.get(name).status.interruption.kind).toBe("SpotWarning");
  await sim.until(() => servers.length === 2, "10s");
});

test("a provider that another cluster has is unknown to this one: nothing is enqueued, and each owner says why", async () => {
  const { sim, servers } = await simulateProvider();
  const cluster = sim.cluster("plain");
  const classRef = { name: "warm", provider: "warm-pool" };
  cluster.apply(memoryClass, warmDeployment(), machineSet({ template: { spec: { classRef } } }), machine({ classRef }));
  await sim.run("3m");
  for (const owner of [cluster.deployments.get("burst"), cluster.sets.get("workers")]) {
    expect(conditionOf(owner, "Stalled")).toMatchObject({
      reason: "UnknownProvider",
      message: "the provider warm-pool is not loaded for this cluster, which has: aws",
    });
  }
  const bodies = sim.callsTo("sqs:SendMessage").flatMap(({ input }) => input.Entries.map((each) => each.MessageBody));
  expect(bodies.filter((body) => /"cluster":"plain".*warm-pool/.test(body))).toEqual([]);
  expect(servers).toEqual([]);
});

test.for([
  [{ deleteMachine: undefined, specSchema: {} }, "lacks deleteMachine, specSchema"],
  [{ name: "metal" }, "is named metal, and was added as the provider warm-pool"],
])("a driver with %o is refused at its function's start", ([changes, message]) => {
  const env = { DROVER_FUNCTION: "warm-pool", DROVER_INSTALLATION: "drover", DROVER_REGISTRY_PATH: "/r" };
  const { on } = createProviderHandler({ ...memoryCloud(Date.now).driver, ...changes });
  expect(() => on({ env })).toThrow(message);
});
