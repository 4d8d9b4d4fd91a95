import { Cron } from "croner";
import { millisOf } from "../../../../lib/api/duration.ts";
import type { MaintenanceWindow } from "../../../../lib/api/fleet.ts";

export const FOREVER = Number.POSITIVE_INFINITY;

/** The values that something has had. A step may have read any that held while it ran. */
export type History<T> = { value: T; until: number }[];

export function record<T>(history: History<T>, value: T, now: number): void {
  const last = history.at(-1);
  if (last && JSON.stringify(last.value) === JSON.stringify(value)) return;
  if (last) last.until = now;
  history.push({ value, until: FOREVER });
}

export const valuesSince = <T>(history: History<T>, since: number): T[] =>
  history.filter(({ until }) => until >= since).map(({ value }) => value);

/** When the window opened that is open at this moment, or else when the next will. Nothing, if it cannot be read. */
export function openingAt({ schedule, duration, timeZone }: MaintenanceWindow, moment: number): number | undefined {
  try {
    return new Cron(schedule, { timezone: timeZone }).nextRun(new Date(moment - millisOf(duration)))?.getTime();
  } catch {
    return undefined;
  }
}
