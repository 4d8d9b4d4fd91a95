import type { Machine } from "../../../../lib/api/machine.ts";
import { instanceIdOf } from "../../../../lib/api/names.ts";
import { likenessOf } from "../../../aws/ec2/catalog.ts";
import { isUp, type Observer, onWrite } from "../../invariants/observer.ts";
import { type Amounts, add, amountsOf } from "../../room.ts";
import { onPurchase, poolOf, predecessorsOf } from "./purchases.ts";

/** A Node has less memory than EC2 advertises, and a limit may count either. */
const LEAST_MEMORY = 0.9;

/**
 * When a purchase gets its instance, the pool's running instances, as EC2 sizes and prices them, are within the loosest
 * limits since it was decided. A machine and the one that takes its place count once.
 */
export function checkLimits(observer: Observer): void {
  const { cluster, aws, now, staleMs, violate } = observer;
  const edits: { pool: string; at: number; limits: Amounts }[] = [];
  const boughtAt = new Map<string, number>();
  onWrite(cluster, "pools", ({ object: { metadata, spec } }) => {
    edits.push({ pool: metadata.name, at: now(), limits: amountsOf(spec.limits) });
  });
  onPurchase(observer, (_, bought) => {
    for (const { name } of bought) boughtAt.set(name, now());
  });

  function sizeOf({ spec }: Machine): Amounts | undefined {
    const instance = aws.ec2.instance(instanceIdOf(spec.providerID ?? ""));
    if (!instance || !isUp(instance)) return undefined;
    const { cpus, memoryMiB, gpus, price } = instance.hardware?.type ?? likenessOf(instance.type);
    const hourlyCost = instance.capacityType === "OnDemand" ? price : 0;
    return { machines: 1, cpu: cpus, memory: memoryMiB * 2 ** 20 * LEAST_MEMORY, "nvidia.com/gpu": gpus, hourlyCost };
  }

  onWrite(cluster, "machines", ({ object: machine, before }) => {
    const [pool, since] = [poolOf(machine), boughtAt.get(machine.metadata.name)];
    if (since === undefined || before?.spec.providerID || !machine.spec.providerID) return;
    const own = cluster.machines.list().filter((each) => poolOf(each) === pool);
    const replaced = new Set(own.flatMap(predecessorsOf));
    const standing = own.filter(({ metadata }) => !replaced.has(metadata.name) && !metadata.deletionTimestamp);
    const total = standing.reduce<Amounts>((sum, each) => add(sum, sizeOf(each) ?? {}), {});

    const history = edits.filter((edit) => edit.pool === pool);
    const recent = history.filter((_, i) => (history[i + 1]?.at ?? now()) >= since - staleMs);
    for (const [name, amount] of Object.entries(total)) {
      const limit = Math.max(...recent.map(({ limits }) => limits[name] ?? Number.POSITIVE_INFINITY));
      if (amount > limit + 1e-6)
        violate("limits", `with ${machine.metadata.name}, the pool ${pool} has ${amount} ${name}, past its ${limit}`);
    }
  });
}
