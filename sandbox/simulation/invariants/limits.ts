import type { IntOrPercent } from "../../../lib/api/common.ts";
import type { Machine } from "../../../lib/api/machine.ts";
import type { MachineDeployment } from "../../../lib/api/machine-deployment.ts";
import type { MachineSet } from "../../../lib/api/machine-set.ts";
import { ANNOTATION, instanceIdOf, LABEL } from "../../../lib/api/names.ts";
import { isReady } from "../nodes.ts";
import { isDoomedOnRecord, isHealthy, isUp, type Observer, onWrite, refusesPods, type Write } from "./observer.ts";

type Spec = MachineDeployment["spec"];

const FOREVER = Number.POSITIVE_INFINITY;
const REPAIRS = ["Interrupted", "Dead", "JoinFailed", "Unhealthy"];

export const share = (value: IntOrPercent, of: number, round: (exact: number) => number): number =>
  typeof value === "number" ? value : round((of * Number(value.slice(0, -1))) / 100);

function boundsOf({ replicas, strategy }: Spec): { floor: number; ceiling: number } {
  const surge = share(strategy.rollingUpdate.maxSurge, replicas, Math.ceil);
  const unavailable = share(strategy.rollingUpdate.maxUnavailable, replicas, Math.floor);
  // As in Kubernetes, limits that both round to nothing allow one machine to be unavailable.
  const floor = strategy.type === "Recreate" ? 0 : replicas - (unavailable + surge === 0 ? 1 : unavailable);
  return { floor, ceiling: replicas + surge };
}

interface Member {
  machine: Machine;
  isGone: boolean;
  /** Since when, and until when, it was a healthy Node that is to stay. */
  servingSince: number;
  servingUntil: number;
  /** When Drover chose to delete it while it served. */
  takenAt?: number;
  /** Under which of the deployment's specs that may have been decided. */
  takenUnder?: Spec[];
  isRepaired?: boolean;
  /** Until when its replacement had waited for a hold. */
  heldUntil?: number;
  /** A late twin made it, under a name that had come and gone. Nothing can guard a create, so its launch is what counts. */
  isEcho?: boolean;
}

interface Fleet {
  deployment: MachineDeployment;
  specs: { spec: Spec; until: number }[];
  sets: Map<string, MachineSet>;
  members: Map<string, Member>;
  /** The last moments at which no deletion was pending, and at which all was within the ceiling. */
  restedAt: number;
  withinAt: number;
}

/** It replaces a machine by choice, and that one has not gone yet. */
function launchedFirst({ members }: Fleet, { metadata: { annotations = {} } }: Machine): boolean {
  const replaces = annotations[ANNOTATION.replaces];
  if (replaces === undefined || REPAIRS.includes(annotations[ANNOTATION.replaceReason] ?? "")) return false;
  return [...members.values()].some(({ machine, isGone }) => !isGone && machine.metadata.name === replaces);
}

/**
 * A deployment keeps within maxUnavailable and maxSurge.
 *
 * A decision is recorded first and carried out later, perhaps much later, while specs are edited and machines die.
 * So a write is held to the loosest spec, and is credited with every machine that was lost to other causes, since the
 * last moment at which nothing was pending. A machine that Drover itself took away is never credited.
 */
export function checkLimits({ aws, cluster, now, staleMs, violate }: Observer): void {
  const fleets = new Map<string, Fleet>();
  const joined = new Map<string, number>();
  const instanceOf = ({ spec }: Machine) => aws.ec2.instance(instanceIdOf(spec.providerID ?? ""));
  const specsSince = (fleet: Fleet, moment: number): Spec[] =>
    fleet.specs.filter(({ until }) => until >= moment - staleMs).map(({ spec }) => spec);

  /** A retirement within the hour is as good as a warning. */
  const isAboutToRetire = ({ status: { interruption } }: Machine): boolean =>
    interruption?.kind === "Retirement" && Date.parse(interruption.deadline ?? "") < now() + 3_600_000;

  function examine(member: Member): void {
    const { machine, isGone } = member;
    const isStaying = !isGone && !machine.metadata.deletionTimestamp && !isDoomedOnRecord(machine);
    const node = cluster.nodeOf(machine);
    const serves = isStaying && isHealthy(machine, node) && !refusesPods(machine, node);
    if (serves === (member.servingUntil === FOREVER)) return;
    Object.assign(member, serves ? { servingSince: now(), servingUntil: FOREVER } : { servingUntil: now() });
  }

  /**
   * A draining machine counts while it is a rollout that removed it, and no edit of the spec. A rollback is such an edit:
   * the set that it returns to grows again, and is then repaired, without waiting for its own machines to drain.
   */
  function surgeOf(fleet: Fleet, { metadata: created }: Machine): number {
    const reason = created.annotations?.[ANNOTATION.replaceReason];
    const regrows = (reason === undefined || REPAIRS.includes(reason)) && created.labels?.[LABEL.set];
    const { replicas, strategy } = fleet.deployment.spec;
    // OnDelete fills the place of a deleted machine at once, whoever deleted it.
    const isUnedited = (spec: Spec): boolean =>
      spec.replicas === replicas &&
      boundsOf(spec).ceiling <= boundsOf(fleet.deployment.spec).ceiling &&
      (strategy.type !== "OnDelete" || spec.strategy.type === "OnDelete");
    let count = 0;
    for (const { machine, isGone, isRepaired, isEcho, takenUnder, heldUntil } of fleet.members.values()) {
      const instance = instanceOf(machine);
      if (isEcho && !instance) continue;
      if (isGone || isRepaired || (instance && (!isUp(instance) || instance.warning))) continue;
      // One that waits for a pod must not hold up the others, unless the user allows no surge at all.
      const surges = specsSince(fleet, fleet.withinAt).some((spec) => boundsOf(spec).ceiling > spec.replicas);
      const isRenewed = heldUntil && [...fleet.members.values()].some((each) => launchedFirst(fleet, each.machine));
      if (heldUntil && heldUntil >= fleet.withinAt - staleMs && (surges || isRenewed)) continue;
      if (isAboutToRetire(machine)) continue;
      // A person who deletes a set has deleted its machines.
      if (fleet.sets.get(machine.metadata.ownerReferences?.[0]?.uid ?? "")?.metadata.deletionTimestamp) continue;
      if (machine.metadata.deletionTimestamp && machine.metadata.labels?.[LABEL.set] === regrows) continue;
      if (!machine.metadata.deletionTimestamp || takenUnder?.every(isUnedited)) count++;
    }
    return count;
  }

  /** Called before a write is recorded, since the state that it finds has lasted until now. */
  function noteRest(fleet: Fleet): void {
    const { metadata, spec, status } = fleet.deployment;
    const staying = new Map<string | undefined, number>();
    for (const { machine, isGone } of fleet.members.values()) {
      const owner = machine.metadata.ownerReferences?.[0]?.uid;
      if (!isGone && !machine.metadata.deletionTimestamp) staying.set(owner, (staying.get(owner) ?? 0) + 1);
    }
    const sets = [...fleet.sets.values()];
    const sizeOf = (set: MachineSet): number => staying.get(set.metadata.uid) ?? 0;
    const isShrinking = (set: MachineSet): boolean =>
      (set.status.deleting?.length ?? 0) > 0 ||
      (sizeOf(set) > set.spec.replicas && set.status.observedGeneration !== set.metadata.generation);
    if (!sets.some(isShrinking)) fleet.restedAt = now();

    const planned = sets.reduce(
      (sum, set) => sum + Math.max(set.spec.replicas, sizeOf(set) + (set.status.creating?.length ?? 0)),
      0,
    );
    if (status.observedGeneration === metadata.generation && planned <= boundsOf(spec).ceiling) fleet.withinAt = now();
  }

  function checkFloor(fleet: Fleet, victim: Member): void {
    const { name } = victim.machine.metadata;
    const since = fleet.restedAt - staleMs;
    const specs = specsSince(fleet, fleet.restedAt);
    const minReadyMs = Math.min(...specs.map((spec) => spec.minReadySeconds)) * 1000;
    const maxReadyMs = Math.max(...specs.map((spec) => spec.minReadySeconds)) * 1000;
    // A scale-down is what took it, however long ago the edit was, if the fleet has been above its ceiling ever since.
    const larger = specsSince(fleet, fleet.withinAt).filter((spec) => spec.replicas > fleet.deployment.spec.replicas);
    Object.assign(victim, { takenAt: now(), takenUnder: [...specs, ...larger] });
    // A machine and its successor take one place, so a mark on either gives that place up.
    const marked = [...fleet.members.values()].filter(
      ({ machine }) => machine.metadata.annotations?.[ANNOTATION.deleteMachine] !== undefined,
    );
    const isMarked = marked.some(
      ({ machine }) =>
        machine === victim.machine ||
        (launchedFirst(fleet, machine) && machine.metadata.annotations?.[ANNOTATION.replaces] === name),
    );
    const ready = victim.machine.status.conditions?.find(({ type, status }) => type === "Ready" && status === "True");
    const knownSince = Math.max(victim.servingSince, ready ? Date.parse(ready.lastTransitionTime) : FOREVER);
    if (isMarked || knownSince + maxReadyMs > since) return;

    const hasServed = ({ machine, servingUntil, takenAt }: Member): boolean =>
      takenAt === undefined &&
      servingUntil >= since &&
      (joined.get(machine.spec.providerID ?? "") ?? FOREVER) + minReadyMs <= now() + 1000;
    const available = [...fleet.members.values()].filter(hasServed).length;
    const floor = Math.min(...specs.map((spec) => boundsOf(spec).floor));
    if (available < floor)
      violate("availability", `deleting ${name} left ${available} available of the ${floor} needed`);
  }

  function checkCeiling(fleet: Fleet, created: Machine): void {
    const { metadata } = created;
    // Launching first takes one machine more, even where the surge is nothing.
    const least = [...fleet.members.values()].some((member) => launchedFirst(fleet, member.machine)) ? 1 : 0;
    const ceilings = specsSince(fleet, fleet.withinAt).map((spec) =>
      Math.max(boundsOf(spec).ceiling, spec.replicas + least),
    );
    const ceiling = Math.max(...ceilings);
    const count = surgeOf(fleet, created);
    if (count > ceiling) violate("surge", `creating ${metadata.name} made ${count} machines, of at most ${ceiling}`);
  }

  function onMachine(
    fleet: Fleet,
    { object: machine, before, isGone, startsDeletion, byDrover }: Write<Machine>,
  ): void {
    const { uid, name, annotations } = machine.metadata;
    const member = fleet.members.get(uid) ?? { machine, isGone, servingSince: FOREVER, servingUntil: -FOREVER };
    if (!before) member.isEcho = [...fleet.members.values()].some((other) => other.machine.metadata.name === name);
    const wasServing = member.servingUntil === FOREVER;
    fleet.members.set(uid, Object.assign(member, { machine, isGone }));
    examine(member);
    const record = annotations?.[ANNOTATION.disruption] ?? "";
    if (/"heldSince"|"Waiting".*"OnHold"/.test(record) && !record.includes('"inPlace"')) member.heldUntil = FOREVER;
    else if (member.heldUntil === FOREVER) member.heldUntil = now();

    if (!before && REPAIRS.includes(annotations?.[ANNOTATION.replaceReason] ?? "")) {
      for (const other of fleet.members.values()) {
        if (other.machine.metadata.name !== annotations?.[ANNOTATION.replaces]) continue;
        other.isRepaired = true;
        // A repair adds no machine, so it keeps the place beside the surge that a hold, since lifted, has left.
        // While the rollout stands still, an old set keeps its count, and so repairs one that is held as well.
        const isRolling = fleet.sets.get(machine.metadata.ownerReferences?.[0]?.uid ?? "")?.spec.shrinking;
        if (other.heldUntil !== FOREVER) member.heldUntil = other.heldUntil;
        else if (!isRolling) member.heldUntil = now();
      }
    }
    if (!byDrover || fleet.deployment.metadata.deletionTimestamp) return;
    if (member.isEcho ? machine.spec.providerID && !before?.spec.providerID : !before) checkCeiling(fleet, machine);
    if (startsDeletion && wasServing && !member.isRepaired && !isAboutToRetire(machine)) checkFloor(fleet, member);
  }

  onWrite(cluster, "nodes", ({ object: node }) => {
    const { providerID = "" } = node.spec;
    if (isReady(node) && !joined.has(providerID)) joined.set(providerID, now());
    for (const fleet of fleets.values()) {
      for (const member of fleet.members.values()) if (member.machine.spec.providerID === providerID) examine(member);
    }
  });

  onWrite(cluster, "deployments", ({ object: deployment, before, isGone }) => {
    const { name, generation } = deployment.metadata;
    const fleet: Fleet = fleets.get(name) ?? {
      deployment,
      specs: [],
      sets: new Map(),
      members: new Map(),
      restedAt: now(),
      withinAt: now(),
    };
    noteRest(fleet);
    if (generation !== before?.metadata.generation) {
      for (const earlier of fleet.specs) earlier.until = Math.min(earlier.until, now());
      fleet.specs.push({ spec: deployment.spec, until: FOREVER });
    }
    if (isGone) fleets.delete(name);
    else fleets.set(name, Object.assign(fleet, { deployment }));
  });

  onWrite(cluster, "sets", ({ object: set, isGone }) => {
    const owner = set.metadata.ownerReferences?.[0];
    const fleet = fleets.get(owner?.name ?? "");
    if (!fleet || fleet.deployment.metadata.uid !== owner?.uid) return;
    noteRest(fleet);
    if (isGone) fleet.sets.delete(set.metadata.uid);
    else fleet.sets.set(set.metadata.uid, set);
  });

  onWrite(cluster, "machines", (write) => {
    const { uid, labels, ownerReferences } = write.object.metadata;
    const fleet = fleets.get(labels?.[LABEL.deployment] ?? "");
    const set = fleet?.sets.get(ownerReferences?.[0]?.uid ?? "");
    if (!fleet || !(set || fleet.members.has(uid))) return;
    noteRest(fleet);
    // The machines of a set that a person deleted go whatever the limits are.
    onMachine(fleet, { ...write, byDrover: write.byDrover && set !== undefined && !set.metadata.deletionTimestamp });
  });
}
