import { beforeAll, describe, expect, test } from "vitest";
import { createChains } from "../../bench/chains.ts";
import { fleetCost, gbRead, monthlyCost, READ_TARGET, TARGETS } from "../../bench/cost.ts";
import { growthBetween, lifeOf, settledFigures } from "../../bench/counts.ts";
import { holds, sum } from "../../bench/figures.ts";
import { regionStormFigures } from "../../bench/region-storm.ts";
import { returnFigures } from "../../bench/tenfold.ts";
import { usageAtRest, usageOfGrowing } from "../../bench/usage.ts";
import { wait } from "../../sandbox/simulation/network.ts";
import { simulateWorkers } from "./support/index.ts";

const misses = (figures) => figures.filter((figure) => !holds(figure));
const growth = (small, large) => [
  ...growthBetween("launching", small.growing, large.growing),
  ...growthBetween("settled", small.resting, large.resting),
];
const fleetsOf = ({ growing }) => growing.calls.filter(({ label }) => label === "ec2:CreateFleet");

describe("one cluster", () => {
  const lives = {};
  beforeAll(async () => {
    for (const machines of [100, 1000]) lives[machines] = await lifeOf({ clusters: 1, machines });
  }, 600_000);

  test("a hundred machines take one call a zone, and a thousand at most 30, none throttled", () => {
    expect(fleetsOf(lives[100])).toHaveLength(3);
    expect(fleetsOf(lives[1000]).length).toBeLessThanOrEqual(30);
    expect([...fleetsOf(lives[100]), ...fleetsOf(lives[1000])].filter(({ error }) => error)).toEqual([]);
  });

  test("ten times the machines take at most 12 times the steps, requests and bytes", () => {
    expect(misses(growth(lives[100], lives[1000]))).toEqual([]);
  });

  test.each([100, 1000])(
    "%i settled machines cost a few calls a minute, and no write but the heartbeat",
    (machines) => {
      // A cluster that has an installation to itself bears all of the tick.
      expect(misses(settledFigures(machines, lives[machines].resting))).toEqual([
        expect.objectContaining({ name: expect.stringContaining("if it is alone"), value: expect.closeTo(3.1, 1) }),
      ]);
    },
  );

  test("the fleet store adds at most five cents a month, even to a cluster that has it to itself", () => {
    expect(fleetCost(lives[100].resting)).toBeGreaterThan(0);
    expect(fleetCost(lives[100].resting)).toBeLessThan(0.05);
  });

  test("a further thousand cost one more EC2 call, and a failed status check is still found", async () => {
    const { sim } = lives[1000];
    await usageOfGrowing(sim, 1001);
    const figures = settledFigures(1001, await usageAtRest(sim)).filter(({ name }) => name.includes("EC2"));
    expect([figures.length, misses(figures)]).toEqual([1, []]);

    const [{ id }] = sim.cluster().instances();
    sim.ec2.impair(id, "system");
    await sim.run("130s");
    expect(
      sim
        .cluster()
        .machines.list()
        .filter(({ status }) => status.impairedSince),
    ).toHaveLength(1);
  });
});

describe("many clusters", () => {
  const lives = {};
  beforeAll(async () => {
    for (const clusters of [10, 100]) lives[clusters] = await lifeOf({ clusters, machines: 1 });
  }, 600_000);

  test("ten times the clusters take at most 12 times the steps, requests and bytes", () => {
    expect(misses(growth(lives[10], lives[100]))).toEqual([]);
  });

  test.each([10, 100])("%i of them cost no more than their target", (clusters) => {
    const { resting, metrics } = lives[clusters];
    const costs = Object.values(monthlyCost(clusters, resting, metrics));
    expect(Math.min(...costs)).toBeGreaterThan(0);
    expect(sum(costs) / clusters).toBeLessThan(TARGETS.get(clusters));
  });

  test("in a storm over 30 of them, those that are large, hang or are throttled hold up no other", async () => {
    expect(misses(await regionStormFigures(30, 20))).toEqual([]);
  });
});

test("a lone cluster of ten machines costs under $12 a month, and a fifth as much is read from it", async () => {
  const { sim, resting, metrics } = await lifeOf({ clusters: 1, machines: 10 });
  expect(sum(Object.values(monthlyCost(1, resting, metrics)))).toBeLessThan(TARGETS.get(1));
  expect(gbRead(await usageAtRest(sim, "1h"))).toBeLessThan(READ_TARGET);
});

test("fallback machines return to spot as many at a time as the budget allows", async () => {
  expect(misses(await returnFigures(30))).toEqual([]);
});

describe("a warning", () => {
  /** The chains that lead to CreateFleet, when so many machines are warned at once and every request takes a while. */
  async function chainsOf(count) {
    const { sim, cluster } = await simulateWorkers({ latencies: { kube: 0 }, deployment: { zoneSpread: "Any" } });
    await sim.run("15m");
    const [chains, found, since] = [createChains(), [], sim.now()];
    sim.intercept((call, proceed) => {
      if (call.label === "ec2:CreateFleet") found.push(chains.to(call.invocation, since));
      return chains.follow(call, () => (call.kind === "kube" ? wait(sim.clock, 30).then(proceed) : proceed()));
    });
    for (const { id } of cluster.instances().slice(0, count)) sim.ec2.interrupt(id);
    await sim.run("5s");
    return found;
  }

  test("reaches CreateFleet in one warm invocation, and seven requests in a row", async () => {
    expect(await chainsOf(1)).toEqual([{ invocations: 1, coldStarts: 0, requests: 7 }]);
  });

  test("shares its replacement's step with another that comes with it", async () => {
    expect(await chainsOf(2)).toEqual([{ invocations: 1, coldStarts: 0, requests: 7 }]);
  });

  test("makes no more requests on its way to CreateFleet than the 19 of the first release", async () => {
    const { sim, cluster } = await simulateWorkers();
    await sim.run("1m");
    const from = sim.calls.length;
    sim.ec2.interrupt(cluster.instances()[0].id);
    await sim.run("5s");
    const calls = sim.calls.slice(from);
    const last = calls.findIndex(({ label }) => label === "ec2:CreateFleet");
    const path = calls.slice(0, last + 1).filter(({ invocation }) => invocation === calls[last].invocation);
    // A process keeps credentials, the cluster's identity and launch templates, so those depend on which one runs.
    const requests = path.filter(
      ({ label }) => !/^(ssm|sts|eks):|CreateLaunchTemplate|namespaces\/kube-system$/.test(label),
    );
    expect([requests[0].label, requests.slice(19)]).toEqual([expect.stringContaining("instance-id"), []]);
  });

  test("has its drain's start and its leaving of the load balancers recorded in one write", async () => {
    const { sim, cluster } = await simulateWorkers();
    const from = sim.calls.length;
    sim.ec2.interrupt(cluster.instances()[0].id);
    await sim.until(() => sim.ec2.instances().length === 4, "5s");
    const writes = sim.calls.slice(from).filter(({ label }) => /^PATCH .*\/machines\/.*\/status/.test(label));
    expect(writes.map(({ input }) => Object.keys(JSON.parse(input).status.deletion ?? {}))).toEqual([
      [],
      ["drainStartedAt", "leftLoadBalancersAt"],
    ]);
  });
});
