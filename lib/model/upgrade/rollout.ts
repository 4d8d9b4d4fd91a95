import type { Machine } from "../../api/machine.ts";
import type { RolloutStatus } from "../../api/upgrade-status.ts";
import { iso } from "../../primitives/clock.ts";
import { listed, some } from "../../primitives/lists.ts";
import type { Explanation } from "../conditions.ts";
import { withBlocker, withCauses } from "../fleet-status.ts";
import { blockerAmong } from "../machine/disruption.ts";
import { hasJoined, isDoomed } from "../machine/facts.ts";
import { isDeleting, nameOf } from "../objects.ts";
import type { Upgradable } from "./facts.ts";
import { assignmentOf, hasEnded, hasUpgradeInFlight, isBusy, ownRequestOf } from "./facts.ts";
import { isShownBy, leapRefusal, malformationOf } from "./request.ts";

export interface RolloutView {
  /** What carries the request: a deployment, or a control-plane set. */
  owner: Upgradable<RolloutStatus>;
  /** Its Machines. Those that are deleted or interrupted may be among them, and are passed over. */
  machines: Machine[];
  /** Identifies what a new machine would be made from. Nothing starts while it is unknown. */
  template: string | undefined;
  /** Why no machine may start now. Those in flight finish regardless. */
  hold?: Explanation;
  replicas: number;
  now: number;
}

export interface RolloutPlan {
  /** Absent if there has never been a request. */
  status?: RolloutStatus;
  /** The Machines whose assignment changes. An undefined request takes it away. */
  assignments: { machine: Machine; request: string | undefined }[];
  /** The machines that have yet to be handed the request, which the `disruption` loop does. */
  waiting: Machine[];
  /** Why none of them may be now. */
  hold?: Explanation;
  /** When the plan would next change with nothing but time. */
  at?: number;
}

interface Decision {
  status?: RolloutStatus;
  waiting?: Machine[];
  hold?: Explanation;
}

/** Reads nothing but the Machines' annotations and status. */
export function planRollout(view: RolloutView): RolloutPlan {
  const machines = view.machines.filter((machine) => !isDeleting(machine) && !isDoomed(machine));
  const { status, waiting = [], hold } = decide({ ...view, machines });
  const assignments = machines.flatMap((machine) => {
    const request = assignmentToKeep(machine, status);
    return request === assignmentOf(machine) ? [] : [{ machine, request }];
  });
  return { status, assignments, waiting, hold };
}

/** An assignment lasts only as long as it is needed, so that none comes to life later, outside the budget. */
function assignmentToKeep(machine: Machine, status: RolloutStatus | undefined): string | undefined {
  const assigned = assignmentOf(machine);
  if (assigned === undefined || ownRequestOf(machine) !== undefined) return undefined;
  if (!hasJoined(machine)) return status?.joinAt;
  if (isBusy(machine.status.upgrade)) return assigned;
  if (status?.request === undefined || status.state === "Superseded") return undefined;
  if (hasEnded(machine, "Done", assigned)) return undefined;
  // Taking it from a host that a failed command has left out of service would put that host back.
  const isSetAside = machine.status.upgrade?.hostChanged === true && !isAt(machine, status.request);
  return assigned === status.request || assigned === status.joinAt || isSetAside ? assigned : undefined;
}

function decide(view: RolloutView): Decision {
  const before = view.owner.status.upgrade;
  const request = ownRequestOf(view.owner);
  const history = { release: before?.release, releaseTemplate: before?.releaseTemplate };
  if (request === undefined) {
    if (before?.request === undefined) return { status: before };
    const message = `${before.request} is cancelled: the request was removed`;
    const cancelled = { state: "Cancelled", reason: "RequestRemoved", message } as const;
    const isOver = before.state === "Done" || (before.state === "Superseded" && before.request === before.release);
    const done = { state: "Done", reason: "Upgraded", message: `${before.release} was rolled out` } as const;
    return { status: { ...history, ...(isOver ? done : cancelled) } };
  }

  const known = before?.request === request ? before : undefined;
  const template = known?.template ?? view.template;
  const standing = { ...history, request, template, requestedAt: known?.requestedAt ?? iso(view.now) };
  if (known?.state === "Superseded" && view.template === undefined) return { status: known };
  if (view.template !== undefined && view.template !== template) {
    const message = `the template has changed since ${request} was requested, and wins`;
    return { status: { ...standing, state: "Superseded", reason: "NewerTemplate", message } };
  }
  return follow(view, standing, known);
}

function isAt(machine: Machine, request: string): boolean {
  if (isBusy(machine.status.upgrade) || hasEnded(machine, "Failed", request)) return false;
  return hasEnded(machine, "Done", request) || isShownBy(request, machine.status.kubeletVersion);
}

type Standing = Pick<RolloutStatus, "release" | "releaseTemplate" | "template" | "requestedAt"> & { request: string };

function follow(view: RolloutView, standing: Standing, known: RolloutStatus | undefined): Decision {
  const { request, template, release } = standing;
  const isProven = release === request && standing.releaseTemplate === template;
  const joined = view.machines.filter(hasJoined);
  const isExempt = (machine: Machine): boolean =>
    (ownRequestOf(machine) ?? request) !== request ||
    (isProven && leapRefusal(request, machine.status.kubeletVersion)?.reason === "Downgrade");
  const exempt = joined.filter(isExempt);
  const behind = joined.filter((machine) => !isExempt(machine) && !isAt(machine, request));
  const upgradedReplicas = joined.length - exempt.length - behind.length;

  const isComplete =
    behind.length === 0 && (isProven || joined.length >= Math.max(view.replicas, view.machines.length));
  const isMoot = isComplete && upgradedReplicas > 0;
  const failure = (isMoot ? undefined : pastFailureOf(view.machines, known)) ?? failureOf(request, behind);
  if (failure) {
    // New machines keep coming, and must not be fed to a request that has just failed.
    const joinAt = standing.releaseTemplate === template ? release : undefined;
    return { status: { ...standing, ...failure, state: "Failed", upgradedReplicas, joinAt } };
  }

  const aside = exempt.length > 0 ? `; left at their own: ${listed(exempt.map(nameOf).sort())}` : "";
  const tally = `${upgradedReplicas} of ${Math.max(view.replicas, joined.length)} machines are at ${request}${aside}`;
  const progress = { ...standing, upgradedReplicas, joinAt: request };
  if (isComplete && template !== undefined) {
    const reached = { release: request, releaseTemplate: template };
    return { status: { ...progress, ...reached, state: "Done", reason: "Upgraded", message: tally } };
  }

  const inFlight = behind.filter((machine) => hasUpgradeInFlight(machine));
  const hold =
    view.hold ?? (view.template ? undefined : { reason: "WaitingForClass", message: "waiting for the class" });
  const waiting = behind.filter((machine) => ownRequestOf(machine) === undefined && assignmentOf(machine) !== request);
  if (hold && inFlight.length === 0) {
    const message = `${tally}; ${hold.message}`;
    return { status: { ...progress, state: "Held", reason: hold.reason, message }, waiting, hold };
  }
  const now =
    inFlight.length > 0
      ? {
          reason: "UpgradingMachines",
          message: withBlocker(`${tally}; upgrading ${listed(inFlight.map(nameOf).sort())}`, inFlight),
        }
      : (withTally(tally, blockerAmong(waiting)) ?? {
          reason: "WaitingForMachines",
          message: withCauses(`${tally}; waiting for machines to be available`, joined),
        });
  const starting = some(inFlight.filter(({ status }) => status.upgrade?.request !== request).map(nameOf));
  return { status: { ...progress, ...now, state: "InProgress", starting }, waiting, hold };
}

const withTally = (tally: string, blocker: Explanation | undefined): Explanation | undefined =>
  blocker && { ...blocker, message: `${tally}; ${blocker.message}` };

type Failure = Pick<RolloutStatus, "reason" | "message" | "failedMachine">;

/** What can be told from the Machines' versions is told before any of them is touched. */
function failureOf(request: string, behind: Machine[]): Failure | undefined {
  const malformation = malformationOf(request);
  if (malformation) return malformation;
  const hasTried = (machine: Machine): boolean =>
    hasEnded(machine, "Failed", request) && !!machine.status.upgrade?.attempts;
  for (const machine of [...behind.filter(hasTried), ...behind]) {
    const failed = hasEnded(machine, "Failed", request) ? machine.status.upgrade : undefined;
    const cause = failed ?? leapRefusal(request, machine.status.kubeletVersion);
    if (!cause) continue;
    const message = `Machine ${nameOf(machine)}: ${cause.message}`;
    return { reason: cause.reason, message, failedMachine: hasTried(machine) ? nameOf(machine) : undefined };
  }
  return undefined;
}

/** A machine that the request broke gets replaced. If that lifted the halt, the request would break them all in turn. */
function pastFailureOf(machines: Machine[], known: RolloutStatus | undefined): Failure | undefined {
  if (!known?.failedMachine) return undefined;
  const { reason, message, failedMachine, request } = known;
  const upgrade = machines.find((machine) => nameOf(machine) === failedMachine)?.status.upgrade;
  const speaksForItself = upgrade?.request === request && upgrade?.state !== "Cancelled";
  return speaksForItself ? undefined : { reason, message, failedMachine };
}
