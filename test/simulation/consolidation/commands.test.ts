import { expect, test } from "vitest";
import { plain } from "../../../lib/cli/output.ts";
import { renderForecast } from "../../../lib/cli/plan/text.ts";
import { explain } from "../../../lib/cli/why/explain.ts";
import { readFacts } from "../../../lib/cli/why/facts.ts";
import { finish, operate } from "../operator/support.ts";
import { plan, simulateWaste, startJob } from "./support.ts";

/** Any write would reject. */
const readerOf = (world) => operate(world, 0).connection;
const why = async (world, name = world.node) =>
  explain(await finish(world, readFacts(readerOf(world), { kind: "Node", name })));

test("plan lists a move under policy Never, and then the same move under way", async () => {
  const world = await simulateWaste({ bootSeconds: 30 });
  expect(renderForecast(await plan(world), plain).split("\n")).toEqual([
    "Nothing would be launched.",
    "",
    "Replace 1 machine, to save $0.5950 an hour (not while consolidation.policy is Never)",
    `  - c6i.4xlarge  ${world.name} (Node ${world.node})`,
    "  + c6i.large  OnDemand in us-east-1a, $0.0850 an hour",
    "  restarts 2 pods: default/web-1, default/web-2",
    "",
    "Consolidation would save $0.5950 of the pools' $0.6800 an hour, or $434 a month.",
  ]);
  world.begin();
  await world.launched();
  expect((await plan(world)).moves).toMatchObject([
    { isUnderWay: true, restarts: 2, launches: [{ instanceType: "c6i.large" }] },
  ]);
  expect((await why(world)).disruption).toMatchObject({ reason: "Consolidation", hourlySaving: 0.595 });
});

test("why tells what keeps a Node", async () => {
  const world = await simulateWaste();
  const kept = async () => {
    await world.sim.run("3s");
    return Object.values((await why(world)).kept).join(": ");
  };
  expect(await kept()).toBe("ConsolidationOff: its pool's consolidation.policy is Never");
  world.setPolicy({ policy: "WhenCheaper", after: "1h" });
  expect(await kept()).toMatch(/^Resting: .* until 2026-01-05T01:00/);
  world.setPolicy({ after: "0s", minSaving: "90%" });
  expect(await kept()).toBe("NoSaving: no move of its pods was found that saves $0.6120 of its $0.6800 an hour");
  const job = startJob(world.cluster, world.node, {});
  expect(await kept()).toBe(`UnmanagedPod: the pod default/${job} has no controller, so nothing would recreate it`);
});

test("a pod's successor, which a move starts beside it, is no change of load", async () => {
  const world = await simulateWaste({ web: { replicas: 1, deployment: { minReadySeconds: 150 } } });
  world.setPolicy({ policy: "WhenEmpty" });
  await world.sim.run("5m");
  world.setPolicy({ policy: "WhenCheaper", after: "1m" });
  await world.sim.until(() => !world.cluster.machines.get(world.name), "10m");
  await world.sim.run("150s");
  expect((await why(world, world.web.running()[0].spec.nodeName)).kept.message).toBe(
    "no move of its pods was found that saves $0.0085 of its $0.0850 an hour",
  );
});
