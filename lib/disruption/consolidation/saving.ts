import type { SchedulingPod } from "../../kube/scheduling.ts";
import { annotationOf } from "../../model/objects.ts";

const DELETION_COST = "controller.kubernetes.io/pod-deletion-cost";
/** However cheap a pod's share of its machine, it counts for this many dollars an hour. */
const LEAST_A_POD = 0.005;
/** While load changes, a saving does not last. So a move must then save so many times as much, up to this share. */
const UNSTEADY = { times: 4, most: 0.5 };
/** Load keeps still while it stays within this share. */
const STILL_WITHIN = 0.02;
/** How long it must keep still to be steady, in multiples of `consolidation.after`. */
const STEADY_AFTER = { least: 4, most: 36 };
/** A small saving that lasts this long pays for its restarts, so such a pause clears the record of shorter ones. */
const LASTING_MS = 6 * 3_600_000;

/** Twice as much at 1,000 and three times at a million, and the inverse below zero. */
function factorOf(amount: number): number {
  const factor = 1 + Math.log10(1 + Math.abs(amount)) / 3;
  return amount < 0 ? 1 / factor : factor;
}

/** What a restart of the pod costs, where an ordinary pod's is 1. */
export const restartCostOf = (pod: SchedulingPod): number =>
  factorOf(pod.spec.priority ?? 0) * factorOf(Number.parseInt(annotationOf(pod, DELETION_COST) ?? "", 10) || 0);

/** A machine's part of what a move must save: `share` of its price, and more for many pods, or for pods that matter. */
export function leastSavingOf(share: number, price: number, restarts: number, pods: number): number {
  return share * Math.max(price + LEAST_A_POD * Math.max(0, restarts - pods), LEAST_A_POD * restarts);
}

/** What the pods that could be moved ask for in all, and since when that has been about the same. */
export interface Load {
  cpu: number;
  memory: number;
  since: number;
  /** In milliseconds, the two longest times for which it has kept still, only to change again. */
  pauses?: number[];
}

export function loadAfter(before: Load | undefined, { cpu, memory }: Pick<Load, "cpu" | "memory">, now: number): Load {
  if (!before) return { cpu, memory, since: now };
  const isNear = (is: number, was: number): boolean => Math.abs(is - was) <= STILL_WITHIN * was;
  if (isNear(cpu, before.cpu) && isNear(memory, before.memory)) return before;
  const pause = now - before.since;
  const pauses = pause < LASTING_MS ? [pause, ...(before.pauses ?? [])].sort((a, b) => b - a).slice(0, 2) : [];
  return { cpu, memory, since: now, pauses };
}

/** A daily load keeps still at each peak and trough. So it must outlast its second-longest pause: one may be chance. */
export function steadyAt({ since, pauses: [, recurring = 0] = [] }: Load, afterMs: number): number {
  return since + Math.max(STEADY_AFTER.least * afterMs, Math.min(recurring, STEADY_AFTER.most * afterMs));
}

/** The share of their price that a move must save on a pool's machines. */
export const shareOf = (minSaving: number, isSteady: boolean): number =>
  isSteady ? minSaving : Math.max(minSaving, Math.min(UNSTEADY.times * minSaving, UNSTEADY.most));
