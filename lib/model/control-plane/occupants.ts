import { CONTROL_PLANE } from "../../api/control-plane-machine-set.ts";
import { millisOf } from "../../api/duration.ts";
import type { Machine } from "../../api/machine.ts";
import { conditionOf } from "../conditions.ts";
import { disruptionOf } from "../machine/disruption.ts";
import {
  hasFailedToJoin,
  hasJoined,
  isAdvised,
  isBound,
  isDead,
  isDoomed,
  isOriginal,
  isReady,
  isSuspect,
} from "../machine/facts.ts";
import { annotationOf, createdAt, isPaused, nameOf, timeOf } from "../objects.ts";
import { hasEtcdHook, hasFailedEtcd, hasPassedPreflight } from "./facts.ts";
import { isCurrent, judgeEtcd, memberOn } from "./membership.ts";
import type { Seat } from "./seats.ts";
import type { Occupant, Place } from "./strategy.ts";
import { isUpdated } from "./template.ts";
import { managesEtcd, type View } from "./view.ts";

/** Only a machine that Drover launched is known never to have served. An adopted one may merely be down. */
const isNewcomer = (machine: Machine): boolean => !hasJoined(machine) && (!isBound(machine) || isOriginal(machine));

const readinessOf = (machine: Machine): string => conditionOf(machine, "Ready")?.message ?? "it is new";

const skewOf = (machine: Machine): string | undefined => annotationOf(machine, CONTROL_PLANE.skew);

function castsNoVote({ set, machines }: View, machine: Machine): boolean {
  if (!managesEtcd(set)) return machine.status.interruption?.kind === "Terminated";
  const member = memberOn(set.status.etcd, machine);
  const isDown = !member || (member.unhealthySince !== undefined && machine.status.phase !== "Upgrading");
  return isDown && judgeEtcd(set.status.etcd, machines).isKnown && isCurrent(set, machines);
}

function failureOf(view: View, seat: Seat, machine: Machine): string | undefined {
  const { set, now } = view;
  if (!isNewcomer(machine)) return undefined;
  if (hasFailedEtcd(machine)) return skewOf(machine) ?? set.status.etcd?.operation?.cause ?? "it could not join etcd";
  if (hasFailedToJoin(machine) || isDoomed(machine)) return readinessOf(machine);
  // An index that nobody serves has nothing better to do than to go on waiting for capacity.
  const isServed = seat.live.some((other) => other !== machine && !isDead(other) && !castsNoVote(view, other));
  const { creationTimeout } = machine.spec;
  const isOverdue = !isBound(machine) && isServed && now >= createdAt(machine) + millisOf(creationTimeout);
  return isOverdue ? `it got no instance within ${creationTimeout}: ${readinessOf(machine)}` : undefined;
}

function turnOf(machine: Machine): Occupant["turn"] {
  const recorded = disruptionOf(machine);
  if (!recorded || recorded.inPlace || recorded.stage === "Pending") return undefined;
  return recorded.stage === "Draining" ? "Granted" : "InLine";
}

function occupantOf(view: View, seat: Seat, machine: Machine): Occupant {
  const { set, now } = view;
  const etcd = managesEtcd(set) ? set.status.etcd : undefined;
  const member = memberOn(etcd, machine);
  const since = machine.status.phase === "Upgrading" ? undefined : member?.unhealthySince;
  const hasDeadMember = since !== undefined && now >= timeOf(since) + millisOf(machine.spec.healthTimeout);
  const isBroken =
    !isNewcomer(machine) && (isDoomed(machine) || isSuspect(machine) || hasFailedToJoin(machine) || hasDeadMember);
  return {
    name: nameOf(machine),
    uid: machine.metadata.uid,
    isReady: isReady(machine),
    isUpdated: isUpdated(view, seat, machine) && !isAdvised(machine),
    isJoining: isNewcomer(machine),
    isBroken,
    isLost: isBroken && castsNoVote(view, machine),
    mayGo: !isPaused(machine) && (!managesEtcd(set) || hasEtcdHook(machine, "preTerminate")),
    turn: turnOf(machine),
    failure: failureOf(view, seat, machine),
    skew: skewOf(machine),
    isFit: isNewcomer(machine) && (!managesEtcd(set) || hasPassedPreflight(machine)),
    state: readinessOf(machine),
  };
}

/** The set as the strategies see it. */
export function placesOf(view: View): Place[] {
  return view.seats.map((seat) => ({
    index: seat.index,
    isWanted: seat.domain !== undefined,
    live: seat.live.map((machine) => occupantOf(view, seat, machine)),
    leaving: seat.leaving.map((machine) => ({
      name: nameOf(machine),
      isDown:
        isDead(machine) || (hasEtcdHook(machine, "preDrain") && !isNewcomer(machine) && castsNoVote(view, machine)),
      hasServed: !isNewcomer(machine),
      state: conditionOf(machine, "Terminating")?.message ?? "it is being deleted",
    })),
  }));
}
