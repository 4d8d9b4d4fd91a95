import { amountOf } from "../api/common.ts";
import type { ControlPlaneMachineSet } from "../api/control-plane-machine-set.ts";
import type { CarePolicy } from "../api/fleet.ts";
import type { Machine } from "../api/machine.ts";
import type { MachineDeployment } from "../api/machine-deployment.ts";
import type { MachinePool } from "../api/machine-pool.ts";
import type { MachineSet } from "../api/machine-set.ts";
import { ANNOTATION } from "../api/names.ts";
import { isHeldAtSize } from "../model/autoscaler.ts";
import type { Explanation } from "../model/conditions.ts";
import { holding } from "../model/conditions.ts";
import { selectedBy } from "../model/control-plane/seats.ts";
import { oldestFirst } from "../model/deployment/revisions.ts";
import { predecessorOf } from "../model/machine/disruption.ts";
import { hasJoined, isDoomed } from "../model/machine/facts.ts";
import { controllerOf, isDeleting, isFlagged, isPaused, isReleased, nameOf } from "../model/objects.ts";
import { DEFAULT_POLICY, limitsOf, maintenanceAt } from "../model/policy.ts";
import { isGoing, sized } from "../model/pool/members.ts";
import type { Membership } from "../model/set/members.ts";
import { membershipOf } from "../model/set/members.ts";
import type { SetOwner } from "../model/set/owner.ts";
import { isPool } from "../model/set/owner.ts";
import { atSize } from "../model/set/scale-down.ts";
import { iso } from "../primitives/clock.ts";
import { groupBy } from "../primitives/lists.ts";
import type { ClusterView } from "./view.ts";
export interface OwnedSet {
  set: MachineSet;
  own: Membership;
  /** The members that no scale-down is about to take. */
  staying: Machine[];
}

/** A deployment, a pool, a set in neither, the control plane, or a Machine on its own: whatever has limits of its own. */
export interface Owner {
  deployment?: MachineDeployment;
  pool?: MachinePool;
  controlPlane?: ControlPlaneMachineSet;
  /** The oldest first. */
  sets: OwnedSet[];
  machines: Machine[];
  /** Its machines that are neither lost nor on their way out. */
  staying: Machine[];
  replicas: number;
  surge: number;
  unavailable: number;
  minReadySeconds: number;
  policy: CarePolicy;
  /** Why nothing may begin that can wait: a pause, or a closed window. */
  closed?: Explanation;
  opensAt?: number;
}

export const PAUSED = { reason: "Paused", message: "waiting for the pause to be lifted" };
const UNOBSERVED = { reason: "WaitingForMachines", message: "waiting for an edit of its owner to be acted on" };
/** How many of a pool's machines are in line at once. */
const POOL_SURGE = "10%";
const ALONE = { sets: [], replicas: 1, surge: 1, unavailable: 0, minReadySeconds: 0, policy: DEFAULT_POLICY };

/** It has an edit that its own loop has yet to act on. */
export const isUnobserved = (owner: SetOwner | undefined): boolean =>
  owner?.status.observedGeneration !== owner?.metadata.generation;

const isStanding = (machine: Machine): boolean => !isDeleting(machine) && !isDoomed(machine);

export function ownersOf(view: ClusterView): Owner[] {
  const { controlPlane, now } = view;
  const machines = view.machines.filter((machine) => !isReleased(machine));
  const machinesOf = groupBy(machines, (machine) => controllerOf(machine)?.uid);
  const allSets = view.sets.map((set) => sized(set, machinesOf.get(set.metadata.uid) ?? []));
  const setsOf = groupBy(allSets, (set) => controllerOf(set)?.uid);

  function ofSets(sets: MachineSet[], deployment?: MachineDeployment): Pick<Owner, "sets" | "machines" | "staying"> {
    const owned = oldestFirst(sets.filter((set) => !isDeleting(set) && !isReleased(set))).map((set) => {
      const own = membershipOf(set, machinesOf.get(set.metadata.uid) ?? []);
      const isHalted = isPaused(set) || (deployment ? isPaused(deployment) : isHeldAtSize(set));
      return { set, own, staying: isHalted ? own.members : atSize(set, own, now).staying };
    });
    const staying = owned.flatMap(({ own, staying }) => [
      ...staying,
      ...own.successors.flatMap(({ predecessor, successor }) => (staying.includes(predecessor) ? successor : [])),
    ]);
    const all = sets.flatMap(({ metadata }) => machinesOf.get(metadata.uid) ?? []);
    return { sets: owned, machines: all, staying: staying.filter(isStanding) };
  }

  const owners: Owner[] = view.deployments
    .filter((deployment) => !isDeleting(deployment) && !isReleased(deployment))
    .map((deployment) => ({
      ...ofSets(setsOf.get(deployment.metadata.uid) ?? [], deployment),
      ...termsOf(deployment, now),
    }));
  for (const pool of (view.pools ?? []).filter((each) => !isDeleting(each) && !isReleased(each))) {
    const own = ofSets(setsOf.get(pool.metadata.uid) ?? []);
    const replicas = placesAmong(own.machines);
    const surge = Math.max(1, amountOf(POOL_SURGE, replicas, Math.ceil));
    owners.push({ ...ALONE, ...own, ...timesOf(pool, now), pool, replicas, surge, policy: pool.spec });
  }
  for (const set of allSets.filter((each) => !controllerOf(each))) {
    const { replicas, minReadySeconds } = set.spec;
    owners.push({ ...ALONE, ...ofSets([set]), replicas, minReadySeconds });
  }
  if (controlPlane && !isDeleting(controlPlane)) {
    const own = selectedBy(controlPlane, machines);
    const staying = own.filter((each) => isStanding(each) && each.metadata.uid !== controlPlane.status.deleting);
    const closed = isPaused(controlPlane) ? PAUSED : undefined;
    owners.push({ ...ALONE, controlPlane, machines: own, staying, replicas: controlPlane.spec.replicas, closed });
  }

  // One whose owner is going, or is not known, only counts: nothing is proposed for it.
  const owned = new Set(owners.flatMap((owner) => owner.machines));
  for (const machine of machines.filter((each) => !owned.has(each))) {
    const staying = isStanding(machine) ? [machine] : [];
    owners.push({ ...ALONE, machines: [machine], staying, closed: controllerOf(machine) && UNOBSERVED });
  }
  return owners;
}

function timesOf(owner: SetOwner, now: number): Pick<Owner, "closed" | "opensAt"> {
  const { opensAt, problem } = maintenanceAt(owner.spec.maintenanceWindows, now);
  const window = opensAt && {
    reason: "OutsideMaintenanceWindow",
    message: `waiting for the next maintenance window, at ${iso(opensAt)}`,
  };
  const unobserved = isUnobserved(owner) ? UNOBSERVED : undefined;
  const isHalted = isPaused(owner) || (!isPool(owner) && owner.spec.paused);
  return { closed: isHalted ? PAUSED : (problem ?? (window || unobserved)), opensAt };
}

function termsOf(deployment: MachineDeployment, now: number): Omit<Owner, "sets" | "machines" | "staying"> {
  const { spec, status } = deployment;
  return {
    deployment,
    ...limitsOf(deployment),
    ...timesOf(deployment, now),
    replicas: (isHeldAtSize(deployment) ? status.scaledTo : undefined) ?? spec.replicas,
    minReadySeconds: spec.minReadySeconds,
    policy: spec,
  };
}

/** A pool's stand-in for `replicas`. A machine and its successor take one place, and a purchase none until it joins. */
function placesAmong(machines: Machine[]): number {
  const going = new Set<string | undefined>(machines.filter((each) => hasJoined(each) && isGoing(each)).map(nameOf));
  const isPlace = (machine: Machine): boolean =>
    hasJoined(machine) || (isStanding(machine) && predecessorOf(machine) !== undefined);
  return machines.filter((machine) => isPlace(machine) && !going.has(predecessorOf(machine))).length;
}

/** Its old sets, while the deployment is moving their places to its newest. */
export function supersededIn({ sets }: Owner): OwnedSet[] {
  const superseded = sets.filter(({ set }) => isFlagged(set, ANNOTATION.superseded));
  // The deployment is between the writes that make another set the newest.
  return superseded.at(-1) === sets.at(-1) ? [] : superseded;
}

/** A rollout has the surge, or is about to claim it. */
export function isRollingOut({ deployment, sets }: Owner): boolean {
  if (!deployment) return false;
  if (sets.some(({ set }) => isFlagged(set, ANNOTATION.superseded))) return true;
  if (isUnobserved(deployment)) return true;
  const hasOld = sets.slice(0, -1).some(({ own }) => own.size + own.leaving.length > 0);
  return hasOld && deployment.spec.strategy.type !== "OnDelete" && !holding(deployment, "RolloutHeld");
}

export const recreates = ({ deployment }: Owner): boolean => deployment?.spec.strategy.type === "Recreate";
