import type { KubeObject } from "../api/common.ts";
import { DURATION_PATTERN, millisOf } from "../api/duration.ts";
import type { Machine } from "../api/machine.ts";
import type { Pod } from "../kube/kinds.ts";
import { disruptionOf } from "../model/machine/disruption.ts";
import { pressingFrom } from "../model/machine/facts.ts";
import { annotationOf, createdAt, isDeleting, isFlagged, timeOf } from "../model/objects.ts";

const DO_NOT_DISRUPT = ["drover.io/do-not-disrupt", "karpenter.sh/do-not-disrupt"];
const FOREVER = Number.POSITIVE_INFINITY;

/** The annotation by which a Node or a Machine is kept from every planned disruption, for as long as it is there. */
export const holdOn = (object: KubeObject): string | undefined => DO_NOT_DISRUPT.find((key) => isFlagged(object, key));

/** Until when a pod asks not to be disturbed, or 0. A value that is neither `false` nor a duration holds like `true`. */
export function heldUntil(pod: Pod): number {
  if (isDeleting(pod) || pod.status.phase === "Succeeded" || pod.status.phase === "Failed") return 0;
  const ends = DO_NOT_DISRUPT.filter((key) => isFlagged(pod, key)).map((key) => {
    const value = annotationOf(pod, key)?.trim() ?? "";
    return DURATION_PATTERN.test(value) ? (timeOf(pod.status.startTime) || createdAt(pod)) + millisOf(value) : FOREVER;
  });
  return Math.max(0, ...ends);
}

/** When holds stop delaying the Machine's planned disruption. A retirement that is near does not wait for them. */
export function holdsEndAt(machine: Machine, now: number): number {
  const { heldSince, grantedAt } = disruptionOf(machine) ?? {};
  const timeout = millisOf(machine.spec.holdTimeout) || FOREVER;
  return Math.min((timeOf(heldSince ?? grantedAt) || now) + timeout, pressingFrom(machine));
}
