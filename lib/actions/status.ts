import type { Kind, KubeObject } from "../api/common.ts";
import { type JsonObject, mergePatchBetween } from "../kube/merge-patch.ts";
import { conditionOf, type Explanation, type Resource } from "../model/conditions.ts";
import { DISRUPTION_TARGET } from "../model/machine/departure.ts";
import type { Step } from "../runtime/step.ts";

/** Conditions that are bad news when they hold, and no news when they do not. */
const ALARMS = new Set(["Stalled", "ImageOutdated", "RepairsBlocked", "ImageRolledBack", "SelectorOverlaps"]);

/** Writes the status if it differs, provided that the object is as it was read, and emits an Event a transition. */
export async function writeStatus<T extends Resource>(
  step: Step,
  kind: Kind<T>,
  object: T,
  status: T["status"],
): Promise<T> {
  const patch: JsonObject | undefined = mergePatchBetween(object.status, status);
  if (!patch) return object;
  const written = await step.control.patchStatus(kind, object, patch);

  const told = new Set<string>();
  const alarmsFirst = (status.conditions ?? []).toSorted((a, b) => +ALARMS.has(b.type) - +ALARMS.has(a.type));
  for (const { type, status: holds, reason, message } of alarmsFirst) {
    const isNews = conditionOf(object, type)?.reason !== reason && (holds === "True" || !ALARMS.has(type));
    // The machine loop words a disruption's Events itself, and tells the Node too.
    if (!isNews || !message || told.has(reason) || type === DISRUPTION_TARGET) continue;
    told.add(reason);
    const isBad = ALARMS.has(type) || (type === "Healthy" && holds === "False");
    step.report({ kind, object, type: isBad ? "Warning" : "Normal", reason, message });
    step.log.info("condition changed", { condition: type, status: holds, reason });
  }
  return written;
}

/** Tells the users' own EventBridge rules. */
export function announce(
  step: Step,
  type: Parameters<Step["announce"]>[0]["type"],
  { metadata }: KubeObject,
  detail: Explanation & JsonObject,
): void {
  step.announce({
    type,
    detail: { cluster: step.cluster.name, namespace: metadata.namespace, name: metadata.name, ...detail },
  });
}
