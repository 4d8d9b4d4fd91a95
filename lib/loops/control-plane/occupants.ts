import { millisOf } from "../../api/duration.ts";
import type { Machine } from "../../api/machine.ts";
import { ANNOTATION } from "../../api/names.ts";
import { isCurrent, judgeEtcd, memberOn } from "../etcd/membership.ts";
import { conditionOf } from "../shared/conditions.ts";
import {
  hasFailedToJoin,
  hasJoined,
  isAdvised,
  isBound,
  isDead,
  isDoomed,
  isReady,
  isSuspect,
} from "../shared/facts.ts";
import { annotationOf, createdAt, isPaused, nameOf, timeOf } from "../shared/objects.ts";
import { hasEtcdHook, hasFailedEtcd } from "./facts.ts";
import type { Seat } from "./seats.ts";
import type { Occupant, Place } from "./strategy.ts";
import { isUpdated } from "./template.ts";
import { managesEtcd, type View } from "./view.ts";

/** Only a machine that Drover launched is known never to have served. An adopted one may merely be down. */
const isNewcomer = (machine: Machine): boolean =>
  !hasJoined(machine) && (!isBound(machine) || annotationOf(machine, ANNOTATION.boundTo) === machine.metadata.uid);

const readinessOf = (machine: Machine): string => conditionOf(machine, "Ready")?.message ?? "it is new";

function failureOf({ set, now }: View, seat: Seat, machine: Machine): string | undefined {
  if (!isNewcomer(machine)) return undefined;
  if (hasFailedEtcd(machine)) return set.status.etcd?.operation?.cause ?? "it could not join etcd";
  if (hasFailedToJoin(machine) || isDoomed(machine)) return readinessOf(machine);
  // An empty index has nothing better to do than to go on waiting for capacity.
  const { creationTimeout } = machine.spec;
  const isOverdue = !isBound(machine) && seat.live.length > 1 && now >= createdAt(machine) + millisOf(creationTimeout);
  return isOverdue ? `it got no instance within ${creationTimeout}: ${readinessOf(machine)}` : undefined;
}

function occupantOf(view: View, seat: Seat, machine: Machine): Occupant {
  const { set, machines, now } = view;
  const etcd = managesEtcd(set) ? set.status.etcd : undefined;
  const member = memberOn(etcd, machine);
  const since = machine.status.phase === "Upgrading" ? undefined : member?.unhealthySince;
  const hasDeadMember = since !== undefined && now >= timeOf(since) + millisOf(machine.spec.healthTimeout);
  const isBroken =
    !isNewcomer(machine) && (isDoomed(machine) || isSuspect(machine) || hasFailedToJoin(machine) || hasDeadMember);
  const castsNoVote = managesEtcd(set)
    ? judgeEtcd(etcd, machines).isKnown && isCurrent(set, machines) && (!member || since !== undefined)
    : machine.status.interruption?.kind === "Terminated";
  return {
    name: nameOf(machine),
    uid: machine.metadata.uid,
    isReady: isReady(machine),
    isUpdated: isUpdated(view, seat, machine) && !isAdvised(machine),
    isJoining: isNewcomer(machine),
    isBroken,
    isLost: isBroken && castsNoVote,
    mayGo: !isPaused(machine) && (!managesEtcd(set) || hasEtcdHook(machine, "preTerminate")),
    failure: failureOf(view, seat, machine),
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
      isDead: isDead(machine),
      hasServed: !isNewcomer(machine),
      state: conditionOf(machine, "Terminating")?.message ?? "it is being deleted",
    })),
  }));
}
