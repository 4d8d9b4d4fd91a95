import type { LaunchError, LaunchStatus } from "../../api/launch-status.ts";
import { REACTIONS } from "../../drivers/reactions.ts";
import { iso } from "../../runtime/clock.ts";
import { some } from "../shared/objects.ts";
import { isRecent, isSamePool, type Offer, poolsOf } from "./placement.ts";
import type { Waiting } from "./plan.ts";

const CAPACITY_RETRY_MS = 15_000;
const MAX_POOLS = 500;

/** A launch that has just been settled. */
export interface Result {
  offer: Offer;
  /** Why it fell short, if it did. */
  error?: LaunchError;
}

/** A throttle passes in seconds. A refusal waits for a person, so it is tried ever more rarely. */
function backoffMs(error: LaunchError, failures: number): number {
  const [first, most] = REACTIONS[error.code] === "Refused" ? [5000, 300_000] : [1000, 4000];
  return Math.min(first * 2 ** (failures - 1), most);
}

/** The owner's record of its launches, after one step's results. `unplaced` found every pool exhausted. */
export function recordResults(
  before: LaunchStatus,
  { results, unplaced, specHash }: { results: Result[]; unplaced: Waiting[]; specHash?: string },
  now: number,
): LaunchStatus {
  const lacksCapacity = ({ error }: Result): boolean => error !== undefined && REACTIONS[error.code] === "NoCapacity";
  const emptied = results.filter(lacksCapacity).flatMap(({ offer }) => poolsOf(offer, iso(now)));
  const kept = (before.emptyPools ?? []).filter(
    (pool) => isRecent(pool, now) && !emptied.some((each) => isSamePool(each, pool)),
  );
  const distinct = emptied.filter((pool, i) => emptied.findIndex((each) => isSamePool(each, pool)) === i);
  const status: LaunchStatus = { ...before, emptyPools: some([...kept, ...distinct].slice(-MAX_POOLS)) };
  if (unplaced.some(({ preferredOnly }) => preferredOnly)) status.noSpotAt = iso(now);

  const failure = results.find((result) => result.error && !lacksCapacity(result))?.error;
  if (failure) {
    const isRepeat =
      before.specHash === specHash && before.error && REACTIONS[before.error.code] === REACTIONS[failure.code];
    const failures = (isRepeat ? (before.failures ?? 0) : 0) + 1;
    return { ...status, error: failure, failures, specHash, retryAt: iso(now + backoffMs(failure, failures)) };
  }

  const shortage = results.find(lacksCapacity)?.error;
  if (unplaced.some(({ preferredOnly }) => !preferredOnly)) {
    const error = shortage ?? (before.error?.code === "ResourceExhausted" ? before.error : undefined);
    return {
      ...status,
      error: error ?? { code: "ResourceExhausted", message: "every pool of the class is empty" },
      failures: undefined,
      specHash,
      exhaustedAt: iso(now),
      retryAt: iso(now + CAPACITY_RETRY_MS),
    };
  }
  if (results.length === 0) return status;
  // While other pools are being tried, the last word on capacity stands.
  const error = shortage && (before.error?.code === "ResourceExhausted" ? before.error : shortage);
  return { ...withoutError(status), error };
}

export const withoutError = (status: LaunchStatus): LaunchStatus => ({
  ...status,
  error: undefined,
  failures: undefined,
  retryAt: undefined,
  specHash: undefined,
});
