import { providerOf, type TemplateSpec } from "../../api/machine.ts";
import type { MachinePool } from "../../api/machine-pool.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import { LABEL } from "../../api/names.ts";
import type { InstanceType } from "../../api/offerings.ts";
import { resourcesOf } from "../../api/quantity.ts";
import type { Labels } from "../../scheduling/selectors.ts";
import type { PlanPool } from "../../scheduling/types.ts";
import { conditionOf } from "../conditions.ts";
import { hasJoined } from "../machine/facts.ts";
import { isDeleting, isOwnedBy, nameOf } from "../objects.ts";
import { limitsLeftIn, setToBuyInto } from "../pool/buying.ts";
import { type EmptyOffering, emptyOfferingsOf } from "../pool/offers.ts";
import { purchaseOf } from "../pool/purchases.ts";
import type { Memory } from "./memory.ts";
import { withSizes } from "./sizes.ts";
import type { Supply } from "./view.ts";

/** A pool as the planner sees it, and where its purchases go. */
export interface Market {
  pool: MachinePool;
  plan: PlanPool;
  set?: MachineSet;
  /** Why it buys nothing now. */
  closed?: string;
  /** Offerings that were lately empty, or lost an instance. */
  empty: EmptyOffering[];
}

export const templateLabelsOf = (spec: TemplateSpec): Labels => ({
  ...spec.nodeTemplate?.labels,
  [LABEL.provider]: providerOf(spec),
});

/** The stored offerings may not show the places that starting machines take in a reservation. */
function withoutTakenPlaces(types: InstanceType[], { sets, machines }: Supply): InstanceType[] {
  const existing = new Set(machines.map(nameOf));
  const recorded = sets.flatMap(({ status }) => status.creating ?? []).filter(({ name }) => !existing.has(name));
  const taken = [
    ...machines.filter((machine) => !hasJoined(machine) && !isDeleting(machine)).map(purchaseOf),
    ...recorded.map(({ purchase }) => purchase),
  ].flatMap((purchase) => (purchase?.isReserved ? [purchase] : []));
  return types.map((type) => {
    const own = taken.filter(({ instanceTypes }) => instanceTypes[0] === type.name);
    if (own.length === 0) return type;
    const offerings = type.offerings.flatMap((offering) => {
      if (offering.reserved === undefined) return [offering];
      const reserved = offering.reserved - own.filter(({ zone }) => zone === offering.zone).length;
      return reserved > 0 ? [{ ...offering, reserved }] : [];
    });
    return { ...type, offerings };
  });
}

function whyNoOfferings(className: string, { offerings, classes }: Supply): string | undefined {
  if (offerings.has(className)) return undefined;
  const found = classes.find((each) => nameOf(each) === className);
  return (found && conditionOf(found, "OfferingsReady")?.message) || "its class has no offerings yet";
}

export function marketOf(pool: MachinePool, supply: Supply, sizes: Memory["sizes"]): Market {
  const { template, requirements = [], weight, headroom = [] } = pool.spec;
  const { classRef, failureDomain, nodeTemplate } = template.spec;
  const target = setToBuyInto(pool, supply.sets);
  const set = "metadata" in target ? target : undefined;
  const hindrance = "metadata" in target || supply.drafts?.has(nameOf(pool)) ? undefined : target.message;
  const types = supply.offerings.get(classRef?.name ?? "") ?? [];
  const zone = failureDomain === undefined ? [] : [{ key: LABEL.zone, operator: "In", values: [failureDomain] }];
  return {
    pool,
    set,
    closed: hindrance ?? whyNoOfferings(classRef?.name ?? "", supply),
    empty: emptyOfferingsOf(
      supply.sets.filter((each) => isOwnedBy(each, pool)),
      supply.now,
    ),
    plan: {
      name: nameOf(pool),
      weight,
      requirements: [...requirements, ...zone],
      labels: { ...templateLabelsOf(template.spec), [LABEL.pool]: nameOf(pool) },
      taints: nodeTemplate?.taints ?? [],
      limits: limitsLeftIn(pool, supply.sets, supply.machines),
      headroom: headroom.map(({ cpu = 0, memory = 0, count }) => ({ requests: resourcesOf({ cpu, memory }), count })),
      instanceTypes: withoutTakenPlaces(withSizes(types, set && sizes[nameOf(set)]), supply),
    },
  };
}
