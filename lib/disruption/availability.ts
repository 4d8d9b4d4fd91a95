import type { Machine } from "../api/machine.ts";
import type { MachineSet } from "../api/machine-set.ts";
import type { Explanation } from "../model/conditions.ts";
import { grantOf, isOnHold, ON_HOLD } from "../model/machine/disruption.ts";
import { availableAt, hasJoined, isAvailable, isReady, isUnschedulable } from "../model/machine/facts.ts";
import { timeOf } from "../model/objects.ts";
import { unreplaced } from "../model/set/members.ts";
import { hasUpgradeInFlight, isBusy } from "../model/upgrade/facts.ts";
import type { Owner } from "./owners.ts";
import { recreates } from "./owners.ts";
import type { Proposal } from "./proposal.ts";
import { awaitingMachines, awaitingSuccessor, isInPlace, isUrgent } from "./proposal.ts";
import type { ClusterView } from "./view.ts";
/** How an owner's staying machines stand. Each grant of a plan moves one more to `busy`. */
export interface Availability {
  /** Available, and to stay so. */
  serving: Set<Machine>;
  /** Granted a disruption, or being upgraded. */
  busy: Set<Machine>;
  /** The others that have joined: cordoned, unhealthy, or not Ready for long enough. */
  idle: Set<Machine>;
  /** When one that is Ready will have been so for long enough. */
  at?: number;
}

export function availabilityIn({ staying, minReadySeconds }: Owner, { promised, now }: ClusterView): Availability {
  const availability: Availability = { serving: new Set(), busy: new Set(), idle: new Set() };
  for (const machine of staying.filter(hasJoined)) {
    const { upgrade } = machine.status;
    const grant = grantOf(machine);
    const isGranted = promised.has(machine.metadata.uid) || (grant && grant.reason !== "Upgrade");
    // Its Ready condition may date from before an upgrade that the machine loop never saw.
    const upgradedAt = upgrade?.attempts ? timeOf(upgrade.since) : 0;
    const readyAt = isOnHold(machine) ? undefined : availableAt(machine, 0);
    const at =
      readyAt === undefined ? Infinity : minReadySeconds && Math.max(readyAt, upgradedAt) + minReadySeconds * 1000;
    if (isGranted || hasUpgradeInFlight(machine) || upgrade?.hostChanged) availability.busy.add(machine);
    else (at <= now ? availability.serving : availability.idle).add(machine);
    if (at > now && at < (availability.at ?? Infinity)) availability.at = at;
  }
  return availability;
}

export function takeOut({ serving, idle, busy }: Availability, machine: Machine): void {
  serving.delete(machine);
  idle.delete(machine);
  busy.add(machine);
}

/** Why the owner's own `maxUnavailable` keeps this machine in service for now. `line` has its others that are next. */
export function objectionTo(
  proposal: Proposal,
  availability: Availability,
  line: Proposal[],
  now: number,
): Explanation | undefined {
  const { action, owner, machine, unready } = proposal;
  if (unready || action.is === "ReplaceMember") return unready;
  // A pool has no maxUnavailable: its successors come first, and the budget does the rest.
  if (action.is === "Remove" || (owner.pool && !isInPlace(proposal))) return undefined;
  if (action.is === "Roll") return toRolling(proposal, action.set, availability, line, now);
  if (action.is !== "Renew") return toWorkInPlace(proposal, availability);
  const isCostless = !isAvailable(machine, owner.minReadySeconds, now) || isUrgent(proposal, now);
  return isCostless || besides(availability.serving, machine) >= owner.replicas - owner.unavailable
    ? undefined
    : TOO_FEW;
}

const TOO_FEW = awaitingMachines("waiting for more of its owner's machines to be available");
const LOST_FIRST = awaitingMachines("waiting for its MachineSet to remove a lost machine");

const besides = (machines: Set<Machine>, machine: Machine): number => machines.size - +machines.has(machine);

function toRolling(proposal: Proposal, set: MachineSet, availability: Availability, line: Proposal[], now: number) {
  const { owner, machine, successor } = proposal;
  const { serving, idle, busy } = availability;
  const wait = awaitingSuccessor(successor?.name);
  // Until the set knows that it is shrinking, it would refill the place.
  if (!set.spec.shrinking) return wait;
  // So it would for a lost machine that it has yet to remove, whose own place has gone to the new set.
  const { own } = owner.sets.find((each) => each.set === set) ?? {};
  if (own && unreplaced(own, own.lost) > Math.max(0, set.spec.replicas - own.size)) return LOST_FIRST;
  if (recreates(owner)) return undefined;

  const newest = new Set(owner.sets.at(-1)?.staying);
  // Until one new machine is available, the old ones are all there is. Without a surge there is no other way to try.
  const isProven = owner.surge === 0 || [...newest].some((each) => serving.has(each));
  const floor = owner.replicas - (isProven ? owner.unavailable : 0);
  const isOpen = isAvailable(machine, owner.minReadySeconds, now);
  // One that is down may come back, so it goes only as a new one takes its place.
  const down = isOpen ? [] : [...idle].filter((each) => each !== machine && !newest.has(each));
  const left = besides(serving, machine) + down.length;
  if (left < floor) return successor?.machine && serving.has(successor.machine) ? TOO_FEW : wait;

  // A successor makes room for its own predecessor, in its own zone, and for no other.
  const isRelieved = ({ successor }: Proposal): boolean =>
    successor?.machine !== undefined && serving.has(successor.machine);
  if (isRelieved(proposal)) return undefined;
  const counts = (other: Machine): boolean => serving.has(other) || (!isOpen && !busy.has(other));
  const keepsSuccessor = ({ blocker }: Proposal): boolean =>
    !blocker || (blocker.reason === ON_HOLD && owner.surge > 0);
  const spokenFor = line.filter((other) => keepsSuccessor(other) && isRelieved(other) && counts(other.machine));
  return left - spokenFor.length >= floor ? undefined : wait;
}

/** No successor comes, so one machine may be unavailable even where `maxUnavailable` is 0. */
function toWorkInPlace({ owner, machine }: Proposal, { serving, idle, busy }: Availability): Explanation | undefined {
  // One that is out of service for an earlier request costs nothing more.
  if (machine.status.upgrade?.hostChanged) return undefined;
  const isInDoubt = [...busy].some(
    ({ status: { upgrade } }) => upgrade && isBusy(upgrade) && (upgrade.state === "Retrying" || upgrade.attempts > 1),
  );
  // A cordoned one is unavailable already, so it goes first. Its pods still run, so no more are drained at once.
  const isCordoned = (each: Machine): boolean => isReady(each) && (isUnschedulable(each) || isOnHold(each));
  const cordoned = isCordoned(machine) ? [...idle].filter(isCordoned) : [];
  const left = besides(serving, machine) + cordoned.filter((each) => each !== machine).length;
  const out = Math.max(owner.replicas - left, besides(busy, machine) + 1);
  const isFit = isCordoned(machine) || (isReady(machine) && !idle.has(machine));
  return isFit && !isInDoubt && out <= Math.max(1, owner.unavailable) ? undefined : TOO_FEW;
}
