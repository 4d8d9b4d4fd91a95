import { expect, test } from "vitest";
import { judgePool } from "../../../lib/cli/doctor/pools.ts";
import { plain } from "../../../lib/cli/output.ts";
import { release } from "../../../lib/cli/release/release.ts";
import { readReport } from "../../../lib/cli/status/report.ts";
import { renderTree } from "../../../lib/cli/status/tree.ts";
import { explain } from "../../../lib/cli/why/explain.ts";
import { readFacts } from "../../../lib/cli/why/facts.ts";
import { finish, identity, operate, statesOf } from "../operator/support.ts";
import { simulatePool } from "./support.ts";

test("status, why and doctor tell of a pool, and a release leaves its machine running", async () => {
  const world = await simulatePool({ pool: { limits: { cpu: 10, hourlyCost: 1.5 } } });
  const { sim, cluster, names, pool } = world;
  const { connection, hosts } = operate(world);
  const tree = renderTree(await finish(world, readReport(connection)), sim.now(), { paint: plain });
  expect(tree).toMatch(/MachinePool\/general +1\/1 .*Ready\n.*cpu 2 of 10, memory \d+Mi, \$0\.0\d of \$1\.5 an hour/);
  expect(tree).toContain(names[0]);
  expect(explain(await finish(world, readFacts(connection, { kind: "Machine", name: names[0] })))).toMatchObject({
    owner: "MachinePool/general",
    launch: { reason: "Purchase", message: expect.stringContaining("Spot m6i.large, m5.large in us-east-1a") },
  });
  expect(judgePool(pool())).toMatchObject({ result: "ok", message: expect.stringContaining("1 machine") });
  cluster.pools.patch("general", { spec: { template: { spec: { classRef: { name: "missing" } } } } });
  await sim.run("3s");
  expect(judgePool(pool())).toMatchObject({ result: "failed", message: "there is no MachineClass missing" });

  await finish(world, release(connection, hosts, identity));
  cluster.pools.delete("general");
  await sim.run("2m");
  expect([statesOf(world), cluster.pools.list(), cluster.machines.list()]).toEqual([["running"], [], []]);
});
