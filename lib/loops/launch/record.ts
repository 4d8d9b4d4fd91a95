import type { EmptyPool, LaunchError, LaunchStatus } from "../../api/launch-status.ts";
import type { Shortage } from "../../drivers/contract.ts";
import { REACTIONS, type Reaction } from "../../drivers/reactions.ts";
import { timesAtQuota } from "../../model/launch/explain.ts";
import { isRecent, isSamePool, type Offer, poolsOf } from "../../model/launch/placement.ts";
import { iso } from "../../primitives/clock.ts";
import { some } from "../../primitives/lists.ts";
import type { LaunchPlan } from "./plan.ts";

const CAPACITY_RETRY_MS = 15_000;
const MAX_POOLS = 500;

/** A launch that has just been settled. */
export interface Result {
  offer: Offer;
  /** Why it fell short, if it did. */
  error?: LaunchError;
  shortage?: Shortage;
  launched?: number;
  /** The class has no other kind of capacity to fall back to. */
  isLastResort?: boolean;
  zonesOfClass?: string[];
}

/** The first wait and the longest. A throttle passes in seconds. A refusal waits for a person, and a quota may. */
const BACKOFFS: Record<Reaction, [number, number]> = {
  Throttled: [1000, 4000],
  Unclear: [1000, 4000],
  NoCapacity: [CAPACITY_RETRY_MS, 180_000],
  Refused: [5000, 300_000],
};

function backoffMs(error: LaunchError, failures: number): number {
  const [first, most] = BACKOFFS[REACTIONS[error.code]];
  return Math.min(first * 2 ** (failures - 1), most);
}

export const lacksCapacity = ({ error }: Result): boolean =>
  error !== undefined && REACTIONS[error.code] === "NoCapacity";

/** It met a quota, and has no other kind of capacity left. */
export const waitsOutQuota = ({ shortage, isLastResort }: Result): boolean =>
  Boolean(shortage?.isQuota && isLastResort);

/**
 * A pool has hundreds of types that the same quota would refuse one after another. So its Machines wait, or if there is a
 * fallback, the whole kind of capacity counts as empty.
 */
function emptiedInPoolBy(result: Result, at: string): EmptyPool[] {
  const pools = emptiedBy(result, at);
  if (waitsOutQuota(result)) return pools.map((pool) => ({ ...pool, isQuota: true }));
  return result.shortage?.isQuota ? [...pools, { capacityType: result.offer.capacityType, at }] : pools;
}

/** A quota empties the pools of every zone. A full subnet empties none while its zone has another. */
function emptiedBy({ offer, shortage, zonesOfClass }: Result, at: string): EmptyPool[] {
  if (shortage?.isQuota) return poolsOf({ ...offer, zones: zonesOfClass }, at);
  return poolsOf(offer, at).map((pool) => {
    const fullSubnets = shortage?.fullSubnets?.[pool.zone ?? ""];
    return fullSubnets ? { ...pool, fullSubnets } : pool;
  });
}

function emptyPoolsAfter(
  before: LaunchStatus,
  results: Result[],
  isBought: boolean,
  now: number,
): EmptyPool[] | undefined {
  const emptied = results
    .filter(lacksCapacity)
    .flatMap((result) => (isBought ? emptiedInPoolBy : emptiedBy)(result, iso(now)));
  const kept = (before.emptyPools ?? []).filter(
    (pool) => isRecent(pool, now) && !emptied.some((each) => isSamePool(each, pool)),
  );
  const distinct = emptied.filter((pool, i) => emptied.findIndex((each) => isSamePool(each, pool)) === i);
  return some([...kept, ...distinct].slice(-MAX_POOLS));
}

/** The owner's record of its launches, after one step's results. */
export function recordResults(
  before: LaunchStatus,
  {
    results,
    plan,
    specHash,
    isBought = false,
  }: { results: Result[]; plan?: LaunchPlan; specHash?: string; isBought?: boolean },
  now: number,
): LaunchStatus {
  const { unplaced = [], awaitingZone = [] } = plan ?? {};
  const status: LaunchStatus = { ...before, emptyPools: emptyPoolsAfter(before, results, isBought, now) };
  if (unplaced.some(({ preferredOnly }) => preferredOnly)) status.noSpotAt = iso(now);

  const failed = results.find((result) => result.error && !lacksCapacity(result));
  if (failed?.error) {
    const { error, isLastResort } = failed;
    const isRepeat =
      before.specHash === specHash && before.error && REACTIONS[before.error.code] === REACTIONS[error.code];
    const failures = (isRepeat ? (before.failures ?? 0) : 0) + 1;
    // Whatever refuses the fallback may be what sent the launch there, so the next try starts from the top.
    const startsOver = isLastResort && REACTIONS[error.code] === "Refused";
    const emptyPools = status.emptyPools?.filter(
      (pool) => !startsOver || pool.capacityType === failed.offer.capacityType,
    );
    const retryAt = iso(now + backoffMs(error, failures));
    return { ...status, emptyPools: some(emptyPools ?? []), error, failures, specHash, retryAt };
  }

  const hasLaunched = results.some(({ launched }) => launched);
  const exhausted = (error: LaunchError, failures?: number): LaunchStatus => {
    const wait = failures ? backoffMs(error, failures) : CAPACITY_RETRY_MS;
    return { ...status, error, failures, specHash, exhaustedAt: iso(now), retryAt: iso(now + wait) };
  };
  const quota = results.find(waitsOutQuota)?.error;
  if (quota) return exhausted(quota, (hasLaunched ? 0 : timesAtQuota(before)) + 1);

  const shortage = results.find(lacksCapacity)?.error;
  const earlier = before.error?.code === "ResourceExhausted" ? before.error : undefined;
  if (unplaced.some(({ preferredOnly }) => !preferredOnly)) {
    return exhausted(shortage ?? earlier ?? { code: "ResourceExhausted", message: "every pool of the class is empty" });
  }
  const zoneIsEmpty: LaunchError | undefined =
    awaitingZone.length > 0
      ? (earlier ?? { code: "ResourceExhausted", message: "the preferred zone's pools are empty" })
      : undefined;
  if (results.length === 0) return { ...status, error: status.error ?? zoneIsEmpty };

  // A quota or a refusal stands until the kind of capacity that met it is asked again.
  const isRefused = before.error && REACTIONS[before.error.code] === "Refused" && before.specHash === specHash;
  const isOnTheWay = shortage && !hasLaunched && !results.some(({ isLastResort }) => isLastResort);
  const wasAtQuota = timesAtQuota(before) > 0;
  if (isOnTheWay && (isRefused || wasAtQuota)) return { ...status, retryAt: undefined };
  // While other pools are being tried, the last word on capacity stands.
  return { ...withoutError(status), error: shortage ? (wasAtQuota ? shortage : (earlier ?? shortage)) : zoneIsEmpty };
}

export const withoutError = (status: LaunchStatus): LaunchStatus => ({
  ...status,
  error: undefined,
  failures: undefined,
  retryAt: undefined,
  specHash: undefined,
});
