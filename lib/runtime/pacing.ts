import type { Wake } from "./keys.ts";
import { slotAfter } from "./timers.ts";

const BURST = 100;
/** 40 a second. A step makes about five requests, and they all go to one cluster's API server. */
const GAP_MS = 25;
const LONGEST_WAIT_MS = 600_000;

export type Pacer = (wake: Wake, now: number) => Wake;

/**
 * Spreads one cluster's paced wake-ups over time. A thousand steps at once would each outlast their deadline, and their
 * retries would keep the API server overloaded for good.
 */
export function createPacer(): Pacer {
  let turn = 0;
  return ({ isPaced, ...wake }, now) => {
    if (!isPaced || wake.at !== undefined || wake.slotMs !== undefined) return wake;
    turn = Math.min(Math.max(turn, now - BURST * GAP_MS) + GAP_MS, now + LONGEST_WAIT_MS);
    return turn > now ? { ...wake, at: turn } : wake;
  };
}

const URGENT_A_SECOND = 3;

/** Thins out one cluster's damped wake-ups. Each that it drops is covered by one that waits for the end of their slot. */
export function createDamper(): (wake: Wake, now: number) => Wake[] {
  const slots = new Map<string, { end: number; count: number }>();
  return (wake, now) => {
    if (!wake.isDamped) return [wake];
    const slotMs = wake.slotMs ?? 1000;
    const [id, end] = [`${wake.loop} ${wake.name} ${wake.slotMs}`, slotAfter(now, slotMs)];
    const known = slots.get(id);
    const count = known?.end === end ? known.count + 1 : 1;
    slots.set(id, { end, count });
    const urgent = wake.slotMs === undefined ? URGENT_A_SECOND : 0;
    if (count <= urgent) return [wake];
    return count === urgent + 1 ? [{ ...wake, slotMs }] : [];
  };
}
