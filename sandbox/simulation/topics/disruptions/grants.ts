import type { Machine } from "../../../../lib/api/machine.ts";
import { ANNOTATION, instanceIdOf } from "../../../../lib/api/names.ts";
import { BACKUP } from "../../../kube/store.ts";
import { isDoomedOnRecord, onWrite } from "../../invariants/observer.ts";
import { isTaken, isUnderWay } from "../upgrades/invariants.ts";
import { assignedTo } from "../upgrades/requests.ts";
import { watchCauses } from "./causes.ts";
import { FOREVER, openingAt, valuesSince } from "./history.ts";
import { type Grant, isPressing, type Member, type Onlooker } from "./members.ts";
import type { Terms } from "./owners.ts";

/** Drover takes a machine out of service by choice. */
export interface Taking {
  member: Member;
  grant: Grant;
  how: "deleted" | "upgraded" | "cordoned" | "cordoned for a hold";
  /** The earliest moment at which the step that decided it may have read. */
  since: number;
  wasOut: boolean;
}

/**
 * A serving machine is deleted, upgraded or cordoned only under a grant, or for a cause that asks nobody. What is granted
 * starts inside its owner's windows, and unpaused. Each such start goes to `onTaking`.
 */
export function checkGrants(onlooker: Onlooker, onTaking: (taking: Taking) => void): void {
  const { aws, cluster, now, staleMs, violate, owners, members } = onlooker;
  const causes = watchCauses(onlooker);
  /** An upgrade that an earlier release had decided on. */
  const inherited = new Set<string>();

  function checkTime({ member: { machine }, grant, how, since }: Taking): void {
    const owner = owners.of(machine);
    if (!owner || grant.reason === "Advice") return;
    const terms = valuesSince(owner.terms, since);
    const isOpen = ({ windows = [] }: Terms): boolean =>
      windows.length === 0 || windows.some((window) => (openingAt(window, since) ?? FOREVER) <= now());
    const what = `${machine.metadata.name} was ${how} for ${grant.reason}`;
    if (terms.every(({ isPaused }) => isPaused)) violate("grant", `${what} while its owner was paused`);
    if (!terms.some(isOpen)) violate("grant", `${what} outside its windows`);
  }

  function take(member: Member, grant: Grant, how: Taking["how"]): void {
    if (member.takenUnder === grant || isPressing(member.machine, now())) return;
    const since = grant.decidedAt - staleMs;
    // With no successor, it was the cordon for its hold that took it out of service.
    const lostItsPlace = how !== "cordoned for a hold" && member.heldUntil >= since && !member.recorded?.successors;
    const wasOut = member.outSince < now() || member.backAt >= since || member.sickUntil >= since || lostItsPlace;
    const taking = { member, grant, how, since, wasOut };
    if (how !== "cordoned for a hold") {
      member.takenUnder = grant;
      member.outSince = Math.min(member.outSince, now());
    }
    checkTime(taking);
    onTaking(taking);
  }

  const grantAt = ({ grant }: Member, moment: number): Grant | undefined =>
    grant && grant.until >= moment - staleMs ? grant : undefined;

  function onDeletion(member: Member): void {
    const grant = grantAt(member, causes.decidedAt(member));
    if (grant && !causes.isForced(member)) take(member, grant, "deleted");
    else if (!causes.isForced(member) && !causes.isSurplus(member)) {
      violate("grant", `${member.machine.metadata.name} served, and was deleted without a grant or a cause`);
    }
  }

  function onUpgrade(member: Member, before: Machine): void {
    const { name } = member.machine.metadata;
    const grant = grantAt(member, now());
    // One that an earlier request has left out of service goes straight on to the next.
    if (isTaken(before) || isUnderWay(before) || before.status.upgrade?.hostChanged || inherited.has(name)) return;
    if (grant) take(member, grant, "upgraded");
    else violate("grant", `${name} was assigned ${assignedTo(member.machine)} without a grant`);
  }

  for (const kind of ["deployments", "controlPlanes"] as const) {
    onWrite(cluster, kind, ({ object, change }) => {
      if (change.by === BACKUP) for (const name of object.status.upgrade?.starting ?? []) inherited.add(name);
    });
  }

  onWrite(cluster, "machines", ({ object: machine, before, startsDeletion, byDrover }) => {
    const member = members.of(machine);
    if (!byDrover || !member || !before?.status.joinedAt) return;
    if (startsDeletion) onDeletion(member);
    else if (assignedTo(machine) !== assignedTo(before) && isTaken(machine)) onUpgrade(member, before);
  });

  onWrite(cluster, "nodes", ({ object: node, before, byDrover }) => {
    const member = members.on(node);
    if (!byDrover || !member?.machine.status.joinedAt || !node.spec.unschedulable || before?.spec.unschedulable) return;
    const { machine, recorded, begunAt } = member;
    const isWarned = isDoomedOnRecord(machine) || aws.ec2.instance(instanceIdOf(node.spec.providerID ?? ""))?.warning;
    if (machine.metadata.deletionTimestamp || isWarned || node.metadata.annotations?.[ANNOTATION.upgradeCordon]) return;

    const grant = grantAt(member, now());
    if (recorded?.stage === "Held") {
      take(member, { reason: recorded.reason, decidedAt: begunAt, until: now() }, "cordoned for a hold");
    } else if (grant) take(member, grant, "cordoned");
    else if (member.heldUntil < now() - staleMs) violate("grant", `${node.metadata.name} was cordoned without a grant`);
  });
}
