import type { Host, Outgoing } from "./host.ts";
import { type Incoming, readBatch, sendOrFail } from "./inbox.ts";
import { bodyOf, groupOf, type Key, timerMessage, wakeMessage } from "./keys.ts";

const MAX_DELAY_SECONDS = 900;

/** Seconds before each retry of a failing step. After the last, the sweep takes over. */
const RETRY_SECONDS = [1, 1, 2, 4, 4, 8, 16, 30];

/** The end of the slot of this width that `now` is in. Wake-ups that share it become one. */
export function slotAfter(now: number, widthMs: number): number {
  return (Math.floor(now / widthMs) + 1) * widthMs;
}

/** The message that runs a step once `slot` has passed, and so after every write that was made before it was sent. */
export function timerFor(key: Key, slot: number, now: number, attempt?: number): Outgoing {
  return {
    queue: "timers",
    body: JSON.stringify({ ...bodyOf(key, attempt), slot }),
    delaySeconds: Math.min(Math.max(Math.ceil((slot - now) / 1000), 0), MAX_DELAY_SECONDS),
  };
}

/** The jitter comes from the key, so that keys spread out while one key's retries still share their slots. */
export function retryFor(key: Key, failures: number, now: number): Outgoing | undefined {
  const seconds = RETRY_SECONDS[failures];
  if (seconds === undefined) return undefined;
  const offset = (Number.parseInt(groupOf(key).slice(0, 4), 16) % seconds) * 1000;
  return timerFor(key, slotAfter(now - offset, seconds * 1000) + offset, now, failures + 1);
}

/** Moves due keys to their FIFO queues. Resolves to the ids of the messages that must come again. */
export async function releaseTimers(host: Host, batch: Incoming[]): Promise<string[]> {
  const { readable, failed } = await readBatch(host, batch, timerMessage);
  const now = host.clock.now();
  const outgoing = new Map<string, Outgoing>();
  for (const { message } of readable) {
    const { slot, attempt } = message;
    // An early delivery would use up the slot's one wake-up before all its writes are made.
    const next = now < slot ? timerFor(message, slot, now, attempt) : wakeMessage(message, `slot ${slot}`, attempt);
    outgoing.set(`${groupOf(message)} ${slot}`, next);
  }
  return [...failed, ...(await sendOrFail(host, [...outgoing.values()], readable))];
}
