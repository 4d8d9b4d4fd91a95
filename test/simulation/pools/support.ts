import { machinePool } from "../../../sandbox/simulation/manifests.ts";
import { buyAndFill } from "../../../sandbox/simulation/topics/pool-care/purchases.ts";
import { machineClass, simulate } from "../support/index.ts";

export { startJob } from "../../../sandbox/simulation/topics/disruptions/incidents.ts";
export { buy } from "../../../sandbox/simulation/topics/pool-care/purchases.ts";

/** The pool `general`, with a machine for each purchase, and a pod on each that nothing recreates. */
export async function simulatePool({ class: classSpec, pool: spec, purchases = [{}], ...options } = {}) {
  const { sim, cluster } = await simulate({ bootSeconds: 3, ...options });
  await sim.until(() => sim.logs.some(({ message }) => message === "watching"));
  cluster.apply(machineClass(classSpec), machinePool(spec));
  await sim.converge();
  const names = purchases.length > 0 ? await buyAndFill(sim, cluster, ...purchases) : [];
  return { sim, cluster, names, pool: () => cluster.pools.get("general") };
}

export const annotationOf = (object, key) => object?.metadata.annotations?.[`drover.io/${key}`];
export const NEVER = { consolidation: { policy: "Never" } };
