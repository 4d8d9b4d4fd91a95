import { type Cloud, enrol, isIn, keyOf } from "../cloud.ts";
import { awsError } from "../errors.ts";
import type { CapacityType, Place } from "../instance.ts";
import type { AwsCall, Ec2Controls, Pool } from "../types.ts";
import type { Catalog } from "./catalog.ts";
import { isUp } from "./life-cycle.ts";
import type { Region, Subnet } from "./region.ts";

export interface Limits
  extends Pick<Ec2Controls, "throttle" | "limitCapacity" | "limitVcpus" | "fillSubnet" | "refillBuckets"> {
  /** Throws when the call's bucket is empty. */
  admit(call: AwsCall): void;
  /** Takes one instance from a pool, or gives the code of the error that refuses it. */
  draw(place: Place, zone: string, type: string, capacityType: CapacityType): string | undefined;
  /** The code of the error that refuses one more instance, if it fits neither the quotas nor the subnet. */
  lackOfRoom(region: Region, subnet: Subnet, type: string, capacityType: CapacityType): string | undefined;
  isFull(subnetId: string): boolean;
}

type Bucket = [burst: number, refillPerSecond: number];

const throttled = "RequestLimitExceeded";

const vcpusOf = (catalog: Catalog, type: string): number => catalog.get(type)?.cpus ?? 0;

const vcpusInUse = (catalog: Catalog, region: Region, capacityType: CapacityType): number =>
  [...region.instances.values()]
    .filter(({ instance }) => isUp(instance) && instance.capacityType === capacityType)
    .reduce((sum, { instance }) => sum + vcpusOf(catalog, instance.type), 0);

function bucketOf({ action, input }: AwsCall): [name: string, Bucket] {
  if (action === "TerminateInstances") return [action, [100, 5]];
  if (action === "StartInstances") return [action, [5, 2]];
  if (!action.startsWith("Describe")) return [action, [50, 5]];
  const isNarrowed = Object.values(input).some((value) => (Array.isArray(value) ? value.length > 0 : value));
  return isNarrowed ? [action, [100, 20]] : [`${action} of everything`, [50, 10]];
}

/** What EC2 runs out of: requests, by a token bucket for each action in each place, and instances, vCPUs and addresses. */
export function createLimits({ clock, behaviour, faults, catalog }: Cloud): Limits {
  const levels = new Map<string, { tokens: number; at: number }>();
  const rivals = new Set<NonNullable<Parameters<Ec2Controls["throttle"]>[0]>>();
  const shortages = new Set<{ pool: Pool; remaining: number; errorCode: string }>();
  const quotas = new Set<{ place: Place; capacityType: CapacityType; vcpus: number }>();
  const fullSubnets = new Set<string>();

  function take(key: string, [burst, refillPerSecond]: Bucket, cost: number): boolean {
    const at = clock.now();
    const level = levels.get(key) ?? { tokens: burst, at };
    const tokens = Math.min(burst, level.tokens + ((at - level.at) / 1000) * refillPerSecond);
    if (tokens < cost) return false;
    levels.set(key, { tokens: tokens - cost, at });
    return true;
  }

  return {
    throttle: (scope = {}) => enrol(rivals, { ...scope }),
    refillBuckets: () => levels.clear(),
    limitCapacity: (pool, remaining, errorCode = "InsufficientInstanceCapacity") =>
      enrol(shortages, { pool, remaining, errorCode }),
    limitVcpus: (place, capacityType, vcpus) => enrol(quotas, { place, capacityType, vcpus }),
    fillSubnet: (id) => enrol(fullSubnets, id),
    isFull: (id) => fullSubnets.has(id),
    admit(call) {
      const shares = [...rivals]
        .filter((rival) => isIn(call.caller, rival) && (rival.actions?.includes(call.action) ?? true))
        .map((rival) => rival.share ?? 1);
      const [name, bucket] = bucketOf(call);
      const cost = 1 / (1 - Math.max(0, ...shares));
      if (!take(keyOf(call.caller, name), bucket, cost)) throw awsError(throttled, "Request limit exceeded.", 503);
    },
    lackOfRoom(region, { id }, type, capacityType) {
      const isOverQuota = [...quotas]
        .filter((quota) => isIn(region, quota.place) && quota.capacityType === capacityType)
        .some(({ vcpus }) => vcpusInUse(catalog, region, capacityType) + vcpusOf(catalog, type) > vcpus);
      if (isOverQuota) return capacityType === "Spot" ? "MaxSpotInstanceCountExceeded" : "VcpuLimitExceeded";
      return fullSubnets.has(id) ? "InsufficientFreeAddressesInSubnet" : undefined;
    },
    draw(place, zone, type, capacityType) {
      if (capacityType === "Spot" && faults.has("no-spot-capacity")) return "InsufficientInstanceCapacity";
      const limits = [...shortages].filter(
        ({ pool }) =>
          isIn(place, pool) &&
          (pool.zone ?? zone) === zone &&
          (pool.type ?? type) === type &&
          (pool.capacityType ?? capacityType) === capacityType,
      );
      const spent = limits.find(({ remaining }) => remaining <= 0);
      if (spent) return spent.errorCode;
      if (behaviour.fleetsDrawOnInstanceBucket && !take(keyOf(place, "instances"), [1000, 2], 1)) return throttled;
      for (const limit of limits) limit.remaining--;
      return undefined;
    },
  };
}
