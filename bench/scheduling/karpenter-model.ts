import type { InstanceType } from "../../lib/api/offerings.ts";
import { type App, ZONES } from "./data.ts";
import { canHold, type Load, loadOf, type Planner, priceOf, wantsOwnNode, withPod } from "./scheduler-model.ts";

interface Claim {
  load: Load;
  apps: Set<App>;
  /** Open until a pod that spreads over zones fixes it. */
  zone?: string;
}

/**
 * Karpenter's documented rules, and not its code. The largest pod goes first, onto the planned node with the fewest pods
 * that some type could still hold. Each node then gets the cheapest type that holds it.
 */
export function karpenterModel(types: InstanceType[], daemons: App[]): Planner {
  const byPrice = types
    .filter(({ offerings }) => offerings.length > 0)
    .sort((a, b) => priceOf({ type: a }) - priceOf({ type: b }));
  const sizeOf = ({ allocatable: { cpu = 0, memory = 0, pods = 0 } }: InstanceType): Load => ({ cpu, memory, pods });
  const largest = byPrice.filter(
    (type, i) => !byPrice.some((other, j) => canHold(other, sizeOf(type)) && (j < i || !canHold(type, sizeOf(other)))),
  );

  return (pending, nodes) => {
    const existing = nodes.map(({ type, zone, load, apps }) => ({ type, zone, load, apps: new Set(apps.keys()) }));
    const claims: Claim[] = [];
    for (const [app, count] of [...pending].sort(([a], [b]) => b.cpu - a.cpu || b.memory - a.memory)) {
      const inZone = new Map(ZONES.map((zone) => [zone, 0]));
      for (const { zone, apps } of nodes) inZone.set(zone, (inZone.get(zone) ?? 0) + (apps.get(app) ?? 0));
      for (let i = 0; i < count; i++) {
        const zones = ZONES.filter(
          (zone) => app.spread !== "zone" || inZone.get(zone) === Math.min(...inZone.values()),
        );
        const allows = ({ zone, apps }: Claim): boolean =>
          (!zone || zones.includes(zone)) && !(wantsOwnNode(app) && apps.has(app));
        const found =
          existing.find((node) => allows(node) && canHold(node.type, withPod(node.load, app))) ??
          claims
            .sort((a, b) => a.load.pods - b.load.pods)
            .find((claim) => allows(claim) && largest.some((type) => canHold(type, withPod(claim.load, app))));
        const claim: Claim = found ?? { load: loadOf(daemons), apps: new Set() };
        if (!found) claims.push(claim);
        claim.load = withPod(claim.load, app);
        claim.apps.add(app);
        if (app.spread === "zone") claim.zone ??= zones[0];
        if (claim.zone) inZone.set(claim.zone, (inZone.get(claim.zone) ?? 0) + 1);
      }
    }
    return claims.flatMap(({ load, zone }, i) => {
      const type = byPrice.find((one) => canHold(one, load));
      return type ? { type, zone: zone ?? ZONES[i % ZONES.length] ?? "" } : [];
    });
  };
}
