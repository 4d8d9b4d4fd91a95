import type { KubeObject } from "../../../../lib/api/common.ts";
import { DURATION_PATTERN, millisOf } from "../../../../lib/api/duration.ts";
import { ANNOTATION, instanceIdOf } from "../../../../lib/api/names.ts";
import type { Pod } from "../../../../lib/kube/kinds.ts";
import { isUp, onWrite, type Write } from "../../invariants/observer.ts";
import type { Taking } from "./grants.ts";
import { FOREVER, type History, record, valuesSince } from "./history.ts";
import { isPressing, type Member, type Onlooker } from "./members.ts";
import { hasFlag } from "./owners.ts";
import { staysPut } from "./taints.ts";

export const HOLDS = ["drover.io/do-not-disrupt", "karpenter.sh/do-not-disrupt"] as const;

/** When the pod's own word stops holding it. */
function endOf(pod: Pod): number {
  const startedAt = Date.parse(pod.status.startTime ?? pod.metadata.creationTimestamp);
  const values = HOLDS.filter((key) => hasFlag(pod, key)).map((key) => pod.metadata.annotations?.[key] ?? "");
  return Math.max(...values.map((value) => (DURATION_PATTERN.test(value) ? startedAt + millisOf(value) : FOREVER)));
}

/**
 * No planned disruption takes a held Node or Machine. None deletes the Machine of a held pod, or evicts that pod, before
 * `holdTimeout`. A hold counts if every step that had a part must have seen it.
 */
export function checkHolds({ aws, cluster, now, staleMs, violate, members }: Onlooker): (taking: Taking) => void {
  const heldSince = new Map<string, number>();
  const heldPods = new Map<string, Pod>();
  const timeouts = new WeakMap<Member, History<number>>();

  function note({ object, isGone }: Write<KubeObject>): void {
    const { uid } = object.metadata;
    if (isGone || !HOLDS.some((key) => hasFlag(object, key))) heldSince.delete(uid);
    else if (!heldSince.has(uid)) heldSince.set(uid, now());
  }
  const wasHeld = (object: KubeObject | undefined, since: number): boolean =>
    (heldSince.get(object?.metadata.uid ?? "") ?? FOREVER) < since;

  function stillHolds(pod: Pod, member: Member, since: number): boolean {
    const timeout = Math.min(...valuesSince(timeouts.get(member) ?? [], since));
    const begunAt = Math.min(member.begunAt, member.takenUnder?.decidedAt ?? FOREVER);
    // Records keep whole seconds, of the moment at which their step read.
    return wasHeld(pod, since) && now() < Math.min(endOf(pod), begunAt + timeout - staleMs);
  }

  onWrite(cluster, "nodes", note);
  onWrite(cluster, "machines", (write) => {
    note(write);
    const member = members.of(write.object);
    if (!member || write.object.spec.holdTimeout === write.before?.spec.holdTimeout) return;
    const history = timeouts.get(member) ?? [];
    record(history, millisOf(write.object.spec.holdTimeout) || FOREVER, now());
    timeouts.set(member, history);
  });

  onWrite(cluster, "pods", (write) => {
    const { object: pod, startsDeletion, byDrover } = write;
    const { uid, name, deletionTimestamp } = pod.metadata;
    const member =
      startsDeletion && byDrover && heldPods.has(uid) && members.on(cluster.nodes.get(pod.spec.nodeName ?? ""));
    if (member && isPlanned(member) && stillHolds(pod, member, now() - staleMs)) {
      violate("hold", `the held pod ${name} was drained from ${member.machine.metadata.name} before its time`);
    }
    note(write);
    const isOver = deletionTimestamp !== undefined || /Succeeded|Failed/.test(pod.status.phase ?? "");
    if (heldSince.has(uid) && !isOver && pod.spec.nodeName) heldPods.set(uid, pod);
    else heldPods.delete(uid);
  });

  function isPlanned({ machine, takenUnder, sickUntil }: Member): boolean {
    const instance = aws.ec2.instance(instanceIdOf(machine.spec.providerID ?? ""));
    const isOverridden = !isUp(instance) || instance?.warning || isPressing(machine, now());
    const isForced = hasFlag(machine, ANNOTATION.forceDelete);
    return takenUnder !== undefined && !isOverridden && !isForced && sickUntil < now() - staleMs;
  }

  return ({ member, grant, how, since }) => {
    const { machine, node } = member;
    const what = `${machine.metadata.name} was ${how} for ${grant.reason}`;
    if (wasHeld(machine, since) || wasHeld(node, since)) violate("hold", `${what}, though it or its Node is held`);
    for (const pod of how === "deleted" ? heldPods.values() : []) {
      if (pod.spec.nodeName !== node?.metadata.name || staysPut(pod) || !stillHolds(pod, member, since)) continue;
      violate("hold", `${what} under the held pod ${pod.metadata.name}`);
    }
  };
}
