import type { Purchase } from "../../../../lib/api/purchase.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import type { Simulation } from "../../simulation.ts";
import { startJob } from "../disruptions/incidents.ts";

const LARGE: Purchase = {
  zone: "us-east-1a",
  capacityType: "Spot",
  capacityTypes: ["Spot", "OnDemand"],
  instanceTypes: ["m6i.large", "m5.large"],
  price: 0.04,
  counted: { cpu: 2000, memory: 8 * 2 ** 30, machines: 1, hourlyCost: 0.05 },
};

/** Puts purchases on record in the pool `general`, as if pods had asked for them. Returns the Machines' names. */
export function buy(sim: Simulation, cluster: SimulatedCluster, ...purchases: Partial<Purchase>[]): string[] {
  const set = cluster.pools.get("general")?.status.set ?? "";
  const creating = purchases.map((fields, i) => ({
    name: `bought-${sim.elapsed().toFixed()}-${i}`,
    purchase: { ...LARGE, ...fields },
  }));
  cluster.sets.patchStatus(set, { creating });
  void sim.world.tick();
  return creating.map(({ name }) => name);
}

/** Buys machines, and once they have joined gives each a pod that nothing recreates. */
export async function buyAndFill(
  sim: Simulation,
  cluster: SimulatedCluster,
  ...purchases: Partial<Purchase>[]
): Promise<string[]> {
  const names = buy(sim, cluster, ...purchases);
  await sim.until(() => names.every((name) => cluster.machines.get(name)?.status.joinedAt));
  for (const name of names) startJob(cluster, cluster.nodeOf(name)?.metadata.name ?? "", {});
  await sim.converge();
  return names;
}
