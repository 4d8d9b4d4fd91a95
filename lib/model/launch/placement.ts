import type { Pool } from "../../api/launch-status.ts";
import type { CapacityType, ResolvedClass } from "../../api/machine-class.ts";
import { timeOf } from "../objects.ts";

export const POOL_MEMORY_MS = 600_000;
/** A pool that was empty this shortly before a Machine was made is not asked again on its behalf. */
export const STILL_EMPTY_MS = 20_000;

export interface Offer {
  zones?: string[];
  instanceTypes?: string[];
  capacityType?: CapacityType;
  fullSubnets?: string[];
}

export interface Market {
  resolved: ResolvedClass;
  /** Pools that were reclaimed or empty. They are avoided while others remain. */
  remembered: Pool[];
  /** Pools that were found empty in this round of attempts. They are not tried again in it. */
  exhausted: Pool[];
}

export interface Need {
  failureDomain?: string;
  /** A return to spot takes the preferred capacity or nothing. */
  preferredOnly?: boolean;
}

export const isRecent = (pool: Pool, now: number): boolean => now < timeOf(pool.at) + POOL_MEMORY_MS;

export const isSamePool = (a: Omit<Pool, "at">, b: Omit<Pool, "at">): boolean =>
  a.zone === b.zone && a.instanceType === b.instanceType && a.capacityType === b.capacityType;

/** A driver that resolves nothing has a single pool, with no zone, type or kind of capacity. */
const each = <T>(values: T[] | undefined): (T | undefined)[] => (values?.length ? values : [undefined]);

export function poolsOf({ zones, instanceTypes, capacityType }: Offer, at: string): Pool[] {
  return each(zones).flatMap((zone) =>
    each(instanceTypes).map((instanceType) => ({ zone, instanceType, capacityType, at })),
  );
}

/**
 * The best pools that are left, as one offer a zone: the preferred capacity before the fallback, and within each,
 * pools with a clean record before remembered ones. Empty when everything is exhausted.
 */
export function offersFor({ resolved, remembered, exhausted }: Market, need: Need): Offer[] {
  const zones = need.failureDomain === undefined ? each(resolved.zones) : [need.failureDomain];
  const capacityTypes = each(resolved.capacityTypes).slice(0, need.preferredOnly ? 1 : undefined);

  for (const capacityType of capacityTypes) {
    for (const avoided of [[...remembered, ...exhausted], exhausted]) {
      const offers = zones.flatMap((zone): Offer[] => {
        const open = each(resolved.instanceTypes).filter(
          (instanceType) => !avoided.some((pool) => isSamePool(pool, { zone, instanceType, capacityType })),
        );
        if (open.length === 0) return [];
        const instanceTypes = resolved.instanceTypes && open.filter((type) => type !== undefined);
        return [{ zones: zone === undefined ? undefined : [zone], instanceTypes, capacityType }];
      });
      if (offers.length > 0) return offers;
    }
  }
  return [];
}

/** One request over every zone that offers the widest choice of types, for a provider to choose from. */
export function anyZone(offers: Offer[]): Offer | undefined {
  const [widest] = offers.toSorted((a, b) => (b.instanceTypes?.length ?? 0) - (a.instanceTypes?.length ?? 0));
  const alike = offers.filter(({ instanceTypes }) => String(instanceTypes) === String(widest?.instanceTypes));
  return widest?.zones ? { ...widest, zones: alike.flatMap(({ zones = [] }) => zones) } : widest;
}

/** The offer of the zone with the fewest machines. The choice is counted in `population`. */
export function emptiestZone(offers: Offer[], population: Map<string | undefined, number>): Offer | undefined {
  const size = ({ zones }: Offer): number => population.get(zones?.[0]) ?? 0;
  const [offer] = offers.toSorted((a, b) => size(a) - size(b));
  if (offer) population.set(offer.zones?.[0], size(offer) + 1);
  return offer;
}
