import { describe, expect, test } from "vitest";
import { images } from "../support/index.ts";
import { alike, SURGELESS, simulateFleets, withTemplate } from "./support.ts";

const ONE = [{ machines: 1 }];
const NONE = [{ machines: 0 }];
const ownersOf = (machines) => machines.map(({ metadata }) => metadata.labels["drover.io/deployment"]);

describe("under a budget of one", () => {
  test("a small deployment does not wait for a large one's whole rollout", async () => {
    const fleets = { large: { replicas: 8, ...SURGELESS }, small: {} };
    const { sim, restart, cordons } = await simulateFleets(fleets, { budgets: ONE });
    restart("large");
    await sim.until(() => cordons.length === 1);
    restart("small");
    await sim.until(() => cordons.length === 4);
    expect(ownersOf(cordons)).toContain("small");
  });

  test("machines that keep coming of age starve neither a rollout nor an upgrade", async () => {
    const fleets = { aging: { replicas: 3 }, rolled: {}, upgraded: {} };
    const { sim, edit, restart, upgrade, cordons } = await simulateFleets(fleets, { budgets: ONE });
    edit("aging", { maxAge: "20s" });
    await sim.until(() => cordons.length === 1);
    restart("rolled");
    upgrade("upgraded");
    await sim.until(() => new Set(ownersOf(cordons)).size === 3, "4m");
  });

  /** `cheap` has fallen back to on-demand, and is due to return before any other has a reason to go. */
  async function withSaving(others) {
    const fleets = { cheap: { replicas: 0, returnToSpotAfter: "20s" }, ...others };
    const world = await simulateFleets(fleets, { budgets: NONE });
    const { sim, cluster, edit } = world;
    const lift = sim.ec2.limitCapacity({ capacityType: "Spot" }, 0);
    edit("cheap", { replicas: 1 });
    await sim.converge();
    lift();
    const fallback = cluster.machines.list().find(({ metadata }) => metadata.labels["drover.io/fallback"]);
    await sim.run("1m");
    return { ...world, fallback };
  }

  test("a retirement goes first, then a new image, and then the return to spot", async () => {
    const world = await withSaving({ patched: {}, retiring: {} });
    const { sim, cluster, first, restart, setBudgets, cordons, fallback, stays, gone } = world;
    restart("patched");
    await sim.run("10s");
    sim.ec2.retire(cluster.instanceOf(first("retiring")[0]).id);
    await sim.run("30s");
    setBudgets(ONE);
    await sim.until(() => cordons.length === 2);
    expect([ownersOf(cordons), stays(fallback)]).toEqual([["retiring", "patched"], true]);
    await gone([fallback]);
  });

  test("the return to spot gets its turn among machines that never stop coming of age", async () => {
    const { edit, setBudgets, fallback, gone } = await withSaving({ aging: { replicas: 2, ...SURGELESS } });
    edit("aging", { maxAge: "10s" });
    setBudgets(ONE);
    await gone([fallback], "90m");
  });
});

test("a retirement within the hour overrides a budget of 0 and a hold, with a Warning", async () => {
  const { sim, cluster, first, job, gone } = await simulateFleets({ workers: {} }, { budgets: NONE });
  await job(first()[0]);
  sim.ec2.retire(cluster.instances()[0].id, { inSeconds: 3600 + 180 });
  expect(await gone()).toBeGreaterThan(180_000);
  const warnings = cluster.events().filter(({ type }) => type === "Warning");
  expect(warnings.map(({ reason, message }) => `${reason} ${message}`).join()).toMatch(/budget/i);
});

describe("a machine that is stuck lets go of the budget", () => {
  const hooked = { drainTimeout: "1m", lifecycleHooks: { preDrain: [{ name: "backup", owner: "operator" }] } };

  test.each([
    ["behind a preDrain hook", hooked, 31],
    ["behind a pod's budget, with no drainTimeout", { drainTimeout: "0" }, 150],
  ])("%s", async (_, template, minutes) => {
    const fleets = { stuck: withTemplate(template), waiting: {} };
    const { sim, cluster, first, restart, stays } = await simulateFleets(fleets, { sweepSeconds: 100 });
    const [[stuck], [waiting]] = [first("stuck"), first("waiting")];
    cluster.workloads[0].setMinAvailable(2);
    restart("stuck");
    await sim.until(() => !stays(stuck));
    restart("waiting");
    const waited = await sim.until(() => !stays(waiting), `${minutes + 3}m`);
    expect(waited).toBeGreaterThan((minutes - 1) * 60_000);
    expect(cluster.machines.get(stuck.metadata.name)).toBeDefined();
  });
});

test("a bad image that surge-less deployments share takes one of them down, and no more in turn", async () => {
  const spec = { ...SURGELESS, ...withTemplate({ creationTimeout: "3m", drainTimeout: "30s" }) };
  const { sim, roll, gone, extremes } = await simulateFleets(alike("abc", spec));
  roll(images.bad);
  await sim.run("45m");
  expect(extremes.usable).toBe(2);

  roll(images.second);
  await gone();
  await sim.converge();
  expect(extremes.usable).toBe(2);
});
