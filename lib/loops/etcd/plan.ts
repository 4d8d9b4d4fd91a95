import type { EtcdStatus } from "../../api/etcd-status.ts";
import type { Machine } from "../../api/machine.ts";
import { holding } from "../../model/conditions.ts";
import { awaitsEtcd, hasEtcdHook } from "../../model/control-plane/facts.ts";
import { hookPatchFor } from "../../model/control-plane/hooks.ts";
import { isCurrent, judgeEtcd } from "../../model/control-plane/membership.ts";
import { isActive, managesEtcd } from "../../model/control-plane/view.ts";
import { hasJoined, isDead } from "../../model/machine/facts.ts";
import { isDeleting, isPaused, timeOf } from "../../model/objects.ts";
import { type EtcdView, hostAmong, type Intent, withoutEtcdHooks } from "./intent.ts";
import { beginJoin, continueCancel, continueJoin } from "./joining.ts";
import { departureOf, releaseOfMemberless } from "./leaving.ts";

/** How often the members are listed while something is wrong with them, or waits for them. */
const RELIST_MS = 30_000;
/** And while all is well, since a member can die under a Node that stays Ready. The sweep finds this due. */
const CHECK_UP_MS = 600_000;
const SETBACK_MS = 5000;

export interface EtcdPlan extends Pick<Intent, "run" | "edit"> {
  etcd: EtcdStatus | undefined;
  at?: number;
}

/** A Machine is guarded before it is adopted, since a degraded set adopts nothing. */
function hookEdit({ set, machines }: EtcdView): Intent["edit"] {
  const patchOf = (machine: Machine) => {
    if (managesEtcd(set)) return hookPatchFor(machine);
    const isHooked = hasEtcdHook(machine, "preDrain") || hasEtcdHook(machine, "preTerminate");
    return isHooked ? withoutEtcdHooks(machine, "preDrain", "preTerminate") : undefined;
  };
  const machine = machines.find((each) => !isPaused(each) && patchOf(each));
  const patch = machine && patchOf(machine);
  return patch && { machine, patch };
}

/** What is to be done if the members are as they were last listed. */
function intentOf(view: EtcdView): Intent {
  const { operation } = view.etcd;
  if (operation?.type === "Join") return continueJoin(view, operation);
  if (operation?.type === "Cancel") return continueCancel(view, operation);
  if (operation) return { operation: null };

  if (!judgeEtcd(view.etcd, view.machines).isKnown) return {};
  const release = releaseOfMemberless(view);
  if (release || holding(view.set, "Degraded")) return release ?? {};
  const departure = departureOf(view);
  return departure && !departure.wait ? departure : (beginJoin(view) ?? departure ?? {});
}

/** A command that follows a failed one waits, for longer each time. */
function paced(plan: EtcdPlan, { etcd, now }: EtcdView, instead: EtcdStatus): EtcdPlan {
  const { setback } = etcd;
  const at = setback ? timeOf(setback.at) + Math.min(RELIST_MS, SETBACK_MS * setback.count) : 0;
  return plan.run && now < at ? { etcd: instead, at } : plan;
}

function listing(view: EtcdView, etcd: EtcdStatus): EtcdPlan {
  const host = hostAmong(view, (machine) => !isDeleting(machine) || hasEtcdHook(machine, "preTerminate"));
  if (host) return paced({ etcd, run: { action: "observe", host } }, view, etcd);
  const served = view.machines.filter((machine) => hasJoined(machine) && !awaitsEtcd(machine));
  const problem =
    served.length > 0 && served.every(isDead)
      ? { reason: "QuorumLost", message: "no control-plane instance runs, so nothing is changed" }
      : { reason: "EtcdUnobservable", message: "no Machine of the set has an instance to ask" };
  return { etcd: { ...etcd, problem } };
}

/** The next step, while no command is under way. An operation that was begun is finished whatever the spec says now. */
export function planEtcd(view: EtcdView): EtcdPlan {
  const { set, machines, now } = view;
  const { operation, joiner } = view.etcd;
  const edit = isActive(set) ? hookEdit(view) : undefined;
  if (!operation) {
    if (!isActive(set) || !managesEtcd(set)) return { etcd: undefined, edit };
    if (edit) return { etcd: set.status.etcd, edit };
  }

  const intent = intentOf(view);
  const isJoinerDone = !operation && !machines.some((each) => each.metadata.uid === joiner?.uid && awaitsEtcd(each));
  // What a joiner was last found to wait for stands while it is checked again.
  const waiting = intent.wait ?? (intent.run?.action === "prepare" ? view.etcd.waiting : undefined);
  const etcd = { ...view.etcd, joiner: isJoinerDone ? undefined : joiner, waiting };
  const acts = intent.run !== undefined || intent.edit !== undefined || intent.operation !== undefined;
  const { isKnown, trouble } = judgeEtcd(etcd, machines);
  const isListed = !etcd.problem && timeOf(etcd.observedAt) >= timeOf(operation?.since);

  const mayAct = intent.restsOnMembers ? view.isFresh && isListed && isKnown : operation || isCurrent(set, machines);
  if (acts && mayAct) {
    const next = { ...etcd, operation: intent.operation === undefined ? operation : (intent.operation ?? undefined) };
    // A change of stage alone is followed at once by what the new stage does.
    if (!intent.run && !intent.edit) return planEtcd({ ...view, etcd: next, set: withEtcd(set, next) });
    return paced({ etcd: next, run: intent.run, edit: intent.edit }, view, etcd);
  }
  // An operation that waits may be waiting for a deletion, and that for a lost hook.
  if (edit && !acts && managesEtcd(set)) return { etcd, edit };
  const isWatched = trouble !== undefined || intent.restsOnMembers;
  const relistAt = timeOf(etcd.observedAt) + (isWatched ? RELIST_MS : CHECK_UP_MS);
  const isDue = (acts && isKnown) || !isListed || !isCurrent(set, machines) || now >= relistAt;
  if (isDue) return listing(view, etcd);
  return isWatched ? { etcd, at: relistAt } : { etcd: { ...etcd, setback: undefined } };
}

export const withEtcd = (set: EtcdView["set"], etcd: EtcdStatus): EtcdView["set"] => ({
  ...set,
  status: { ...set.status, etcd },
});
