import type { Explanation } from "../conditions.ts";
import { nameOf } from "../objects.ts";
import { planRollout, type RolloutPlan } from "../upgrade/rollout.ts";
import { isCurrent, isHealthyVoter, judgeEtcd } from "./membership.ts";
import type { Move } from "./strategy.ts";
import { WAITING_FOR_TURN } from "./strategy.ts";
import { revisionOf } from "./template.ts";
import { isActive, managesEtcd, type View } from "./view.ts";

export const ETCD_IS_STALE = { reason: "WaitingForEtcd", message: "waiting for etcd's members to be listed again" };

/** A member that an upgrade has left down does not keep a corrected request from its host. */
function etcdHold({ set, machines }: View): Explanation | undefined {
  const { etcd } = set.status;
  const { trouble } = judgeEtcd(etcd, machines);
  const upgrading = machines.filter(({ status }) => status.phase === "Upgrading").map(nameOf);
  const isItsOwnDoing =
    trouble?.reason === "MemberUnhealthy" &&
    etcd?.members?.every((member) => isHealthyVoter(member) || upgrading.includes(member.machine ?? ""));
  return (isItsOwnDoing ? undefined : trouble) ?? (isCurrent(set, machines) ? undefined : ETCD_IS_STALE);
}

/** The rollout itself waits until every machine is Ready. `halt` is why the set as a whole does nothing. */
export function planUpgrade(view: View, move: Move | undefined, halt: Explanation | undefined): RolloutPlan {
  const { set, machines, seats, snapshot, now } = view;
  const isReplacing =
    move?.create !== undefined ||
    move?.reason === WAITING_FOR_TURN ||
    seats.some(({ live, leaving }) => live.length !== 1 || leaving.length > 0);
  const hold =
    (isActive(set) ? halt : { reason: "Inactive", message: "the set is Inactive" }) ??
    (isReplacing ? { reason: "Replacing", message: "a machine is being replaced" } : undefined) ??
    (managesEtcd(set) ? etcdHold(view) : undefined);
  const template = snapshot && revisionOf(view, snapshot);
  return planRollout({ replicas: set.spec.replicas, now, owner: set, machines, template, hold });
}
