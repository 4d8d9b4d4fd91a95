import { CONTROL_PLANE } from "../../../../lib/api/control-plane-machine-set.ts";
import type { Machine } from "../../../../lib/api/machine.ts";
import type { MachineSet } from "../../../../lib/api/machine-set.ts";
import { ANNOTATION, instanceIdOf } from "../../../../lib/api/names.ts";
import { BACKUP } from "../../../kube/store.ts";
import { isUp, onWrite } from "../../invariants/observer.ts";
import { FOREVER } from "./history.ts";
import type { Member, Onlooker } from "./members.ts";
import { controllerUid, fewestWanted, type Owner } from "./owners.ts";

const REPAIRS = ["Interrupted", "Dead", "JoinFailed", "Unhealthy"];

/** The causes for a deletion that ask nobody. */
export interface Causes {
  /** When its owner put its deletion on record, which may be long before it is carried out. */
  decidedAt(member: Member): number;
  /** It is broken or doomed, or its owner is deleted. */
  isForced(member: Member): boolean;
  /** Its owner has more than it wants, and it makes way for no other machine. */
  isSurplus(member: Member): boolean;
}

const annotated = ({ metadata }: Machine, key: string): string | undefined => metadata.annotations?.[key];
const revisionOf = (set: MachineSet | undefined): number => Number(set?.metadata.annotations?.[ANNOTATION.revision]);

export function watchCauses({ aws, cluster, now, staleMs, owners, members }: Onlooker): Causes {
  const recordedAt = new Map<string, number>();
  /** Names and instances that are on record as broken; and sets that an earlier release left with orders to follow. */
  const broken = new Set<string>();
  const inherited = new Set<string>();
  /** The last moment at which each owner had a scale-down to carry out. */
  const shrinkingUntil = new Map<Owner, number>();
  const termsSeen = new Map<Owner, number>();

  const stayingIn = (owner: Owner): Machine[] =>
    cluster.machines.list().filter((each) => !each.metadata.deletionTimestamp && owners.of(each) === owner);
  const decidedAt = ({ machine }: Member): number => recordedAt.get(machine.metadata.uid) ?? now();
  const noteDeletions = (uids: string[] = []): void => {
    for (const uid of uids) if (!recordedAt.has(uid)) recordedAt.set(uid, now());
  };

  function noteEdits(): void {
    for (const owner of owners.all().filter((each) => termsSeen.get(each) !== each.terms.length)) {
      termsSeen.set(owner, owner.terms.length);
      const [is, was] = [owner.terms.at(-1)?.value, owner.terms.at(-2)?.value];
      if (is && was && (is.replicas < was.replicas || is.surge < was.surge)) shrinkingUntil.set(owner, FOREVER);
    }
  }

  function noteRest(owner: Owner): void {
    const staying = stayingIn(owner);
    const sets = [...owner.sets.values()];
    const isShrinking = ({ metadata, spec, status }: MachineSet): boolean =>
      status.deleting !== undefined ||
      status.creating !== undefined ||
      staying.filter((each) => controllerUid(each) === metadata.uid).length > spec.replicas;
    const planned = sets.reduce((sum, { spec }) => sum + spec.replicas, 0);
    const isWithin = Math.max(staying.length, planned) <= (owner.terms.at(-1)?.value.replicas ?? 0);
    if (isWithin && !sets.some(isShrinking)) shrinkingUntil.set(owner, now());
  }

  onWrite(cluster, "deployments", noteEdits);
  onWrite(cluster, "sets", ({ object: set, change }) => {
    noteEdits();
    noteDeletions(set.status.deleting);
    for (const { replaces = "", reason = "" } of set.status.creating ?? []) {
      if (REPAIRS.includes(reason)) broken.add(replaces);
    }
    const isBehind = set.status.deleting !== undefined || set.status.replicas > set.spec.replicas;
    if (change.by === BACKUP && isBehind) inherited.add(set.metadata.uid);
    const owner = owners.ofSet(set);
    if (owner && shrinkingUntil.get(owner) === FOREVER) noteRest(owner);
  });
  onWrite(cluster, "controlPlanes", ({ object: { status } }) => {
    if (status.deleting) noteDeletions([status.deleting]);
    for (const { machine, unhealthySince } of status.etcd?.members ?? [])
      if (machine && unhealthySince) broken.add(machine);
  });

  function isForced(member: Member): boolean {
    const { machine, sickUntil } = member;
    const owner = owners.of(machine);
    const set = owner?.sets.get(controllerUid(machine));
    const instance = aws.ec2.instance(instanceIdOf(machine.spec.providerID ?? ""));
    const isOwnerless =
      !owner || owner.isDeleted || (owner.sets.size > 0 && (!set || !!set.metadata.deletionTimestamp));
    const isBroken = broken.has(machine.metadata.name) || annotated(machine, CONTROL_PLANE.join) !== undefined;
    const isDoomed = !isUp(instance) || instance?.warning !== undefined;
    // Whether it was unhealthy for long enough is for the invariant `remediation` to say.
    const since = decidedAt(member) - staleMs;
    const isGranted = member.grant !== undefined && member.grant.until >= since;
    return isOwnerless || isBroken || isDoomed || (!isGranted && sickUntil >= since);
  }

  /** A control plane changes one member at a time, so a replacement that is all but done ends before a repair begins. */
  function standsBeforeRepair(member: Member, owner: Owner, others: Machine[]): boolean {
    const since = decidedAt(member) - staleMs;
    const isSound = (each: Machine): boolean =>
      !broken.has(each.metadata.name) && (members.of(each)?.sickUntil ?? FOREVER) < since;
    return others.filter(isSound).length < fewestWanted(owner, since);
  }

  function isSurplus(member: Member): boolean {
    const { machine } = member;
    const owner = owners.of(machine);
    if (!owner || inherited.has(controllerUid(machine)) || annotated(machine, ANNOTATION.deleteMachine)) return true;
    // It had not joined when its deletion went on record.
    if (Date.parse(machine.status.joinedAt ?? "") >= decidedAt(member)) return true;
    if ((shrinkingUntil.get(owner) ?? -FOREVER) >= decidedAt(member) - staleMs) return true;

    const others = stayingIn(owner);
    if (owner.sets.size === 0) return standsBeforeRepair(member, owner, others);
    const isSucceeded = others.some((each) =>
      [ANNOTATION.replaces, ANNOTATION.succeeds].some((key) => annotated(each, key) === machine.metadata.name),
    );
    const revision = revisionOf(owner.sets.get(controllerUid(machine)));
    const isOutdated = [...owner.sets.values()].some((set) => revisionOf(set) > revision);
    const isAbandoned = others.some(({ metadata }) => metadata.name === annotated(machine, ANNOTATION.replaces));
    // A pool never has too many. It gives up only what it may not have seen join.
    if (owner.isPool) return isAbandoned || Date.parse(machine.status.joinedAt ?? "") >= decidedAt(member) - staleMs;
    const isOneTooMany = others.length >= (owner.terms.at(-1)?.value.replicas ?? 0);
    return isAbandoned || (isOneTooMany && !isSucceeded && !isOutdated);
  }

  return { decidedAt, isForced, isSurplus };
}
