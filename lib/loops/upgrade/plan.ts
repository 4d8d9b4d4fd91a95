import { millisOf } from "../../api/duration.ts";
import type { Machine } from "../../api/machine.ts";
import type { UpgradeSettings } from "../../api/machine-class.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { UpgradeStatus } from "../../api/upgrade-status.ts";
import type { Node } from "../../kube/kinds.ts";
import type { Explanation } from "../../model/conditions.ts";
import { hasJoined, isDoomed } from "../../model/machine/facts.ts";
import { managedKeysOf } from "../../model/managed.ts";
import { isNodeReady } from "../../model/nodes.ts";
import { annotationOf, hashOf, nameOf, timeOf } from "../../model/objects.ts";
import { hasEnded, isBusy, requestOf } from "../../model/upgrade/facts.ts";
import { isShownBy, leapRefusal, malformationOf, namesAVersion } from "../../model/upgrade/request.ts";
import { iso } from "../../primitives/clock.ts";
import type { Outcome } from "../../runtime/step.ts";

export const DEFAULT_TIMEOUT = "15m";

/** Where the request names no version, nothing else tells that the Node shows the new kubelet and not the old. */
const KUBELET_REPORTS_MS = 10_000;

export interface UpgradeView {
  machine: Machine;
  node?: Node;
  /** Its class's `upgrade`, as it is now. */
  settings?: UpgradeSettings;
  now: number;
}

/** What a move comes to: the next status, and then when to look again. Without `wait`, the next move follows at once. */
export interface Progress {
  upgrade?: UpgradeStatus;
  wait?: Outcome;
}

export type Move =
  | ({ to: "Record" } & Progress)
  /** All that can be checked from here is in order. The driver and the API server have yet to be asked. */
  | { to: "Begin"; upgrade: UpgradeStatus }
  | { to: "Drain"; upgrade: UpgradeStatus }
  | { to: "Command"; upgrade: UpgradeStatus }
  | { to: "Rest" };

export const settingsHashOf = (settings: UpgradeSettings | undefined): string => hashOf(settings ?? null);

export function planUpgrade(view: UpgradeView): Move {
  const { machine, now } = view;
  const { upgrade } = machine.status;
  const request = requestOf(machine);
  const cancel = (from: UpgradeStatus, reason: string, why: string): Move => {
    const next = enter(from, "Cancelled", { reason, message: `${from.request} is cancelled: ${why}` }, now);
    return { to: "Record", upgrade: { ...next, hostChanged: undefined } };
  };

  if (isDoomed(machine)) {
    return upgrade && isBusy(upgrade) ? cancel(upgrade, "Interrupted", "the instance is going") : { to: "Rest" };
  }
  // From the moment that a command may have been sent, the attempt is seen through, whatever the annotation says.
  if (upgrade?.state === "Running") return { to: "Command", upgrade };
  if (upgrade?.state === "Verifying") return { to: "Record", ...verify(view, upgrade) };

  if (upgrade?.state === "Draining" || upgrade?.state === "Retrying") {
    const next: Move =
      upgrade.state === "Draining" ? { to: "Drain", upgrade } : { to: "Record", ...retry(upgrade, now) };
    // The provider lost track of the last command, which may be running still.
    if (upgrade.command?.id) return next;
    // A command that has cost its host the Node must end as a failure, which stops the other machines.
    if (upgrade.request === request && (view.node || upgrade.hostChanged)) return next;
    // Nothing can be drained, and the machine's health is not judged until this ends.
    if (!view.node) return cancel(upgrade, "NodeGone", "its Node is gone");
  }

  if (request === undefined) {
    const isOpen = upgrade && upgrade.state !== "Done" && upgrade.state !== "Cancelled";
    return isOpen ? cancel(upgrade, "RequestRemoved", "the request was removed") : { to: "Rest" };
  }
  if (upgrade?.request !== request || upgrade.state === "Cancelled") return begin(view, request);
  if (!hasEnded(machine, "Failed", request)) return { to: "Rest" };

  // The command succeeded, so it is not run again whatever is edited. The Node may yet come round.
  if (upgrade.reason === "NotVerified") {
    return doubtAbout(request, view.node) ? { to: "Rest" } : { to: "Record", upgrade: succeed(upgrade, now) };
  }
  return upgrade.settingsHash === settingsHashOf(view.settings) ? { to: "Rest" } : begin(view, request);
}

export function enter(
  upgrade: UpgradeStatus,
  state: UpgradeStatus["state"],
  { reason, message }: Explanation,
  now: number,
): UpgradeStatus {
  return { ...upgrade, state, reason, message, since: iso(now), nextRetryAt: undefined };
}

export function fail({ settings, now }: UpgradeView, upgrade: UpgradeStatus, cause: Explanation): UpgradeStatus {
  return { ...enter(upgrade, "Failed", cause, now), settingsHash: settingsHashOf(settings) };
}

export const refuse = (view: UpgradeView, upgrade: UpgradeStatus, cause: Explanation): UpgradeStatus =>
  fail(view, { ...upgrade, attempts: 0 }, cause);

function succeed(upgrade: UpgradeStatus, now: number): UpgradeStatus {
  const done = enter(upgrade, "Done", { reason: "Upgraded", message: `the machine is at ${upgrade.request}` }, now);
  return { ...done, release: upgrade.request, hostChanged: undefined, settingsHash: undefined };
}

const beginning = (request: string, attempt: number): Explanation => ({
  reason: "Starting",
  message: `attempt ${attempt} at ${request} has begun`,
});

function begin(view: UpgradeView, request: string): Move {
  const { machine, node, settings, now } = view;
  const before = machine.status.upgrade;
  const upgrade: UpgradeStatus = {
    ...beginning(request, 1),
    request,
    state: "Draining",
    since: iso(now),
    attempts: 1,
    hostChanged: before?.hostChanged,
    // A Machine that was restored from a backup has its annotations and no status.
    release: before ? before.release : annotationOf(machine, ANNOTATION.upgradeRelease),
  };
  const malformation = misplacement(machine) ?? malformationOf(request);
  if (malformation) return { to: "Record", upgrade: refuse(view, upgrade, malformation) };
  // Until then, the Machine's own conditions say what it waits for.
  if (!node || !hasJoined(machine)) return { to: "Record", wait: {} };

  const kubelet = node.status.nodeInfo?.kubeletVersion;
  // A command that failed since the release may have taken the host away from it.
  const isAtRelease = upgrade.release === request && !upgrade.hostChanged;
  const isThere = namesAVersion(request) ? isShownBy(request, kubelet) : isAtRelease;
  if (isThere) return { to: "Record", upgrade: succeed({ ...upgrade, attempts: 0 }, now) };
  const refusal = leapRefusal(request, kubelet) ?? settingsRefusal(machine, settings);
  return refusal ? { to: "Record", upgrade: refuse(view, upgrade, refusal) } : { to: "Begin", upgrade };
}

/** A template gives its annotations to all its Machines at once, and no budget would hold them. */
function misplacement(machine: Machine): Explanation | undefined {
  if (!managedKeysOf(machine).annotations?.includes(ANNOTATION.upgradeTo)) return undefined;
  const message = `${ANNOTATION.upgradeTo} is in the template: move it to the metadata of the template's owner`;
  return { reason: "InvalidRequest", message };
}

export function settingsRefusal({ spec }: Machine, settings: UpgradeSettings | undefined): Explanation | undefined {
  if (settings && millisOf(settings.timeout) > 0) return undefined;
  const owner = spec.classRef ? `MachineClass ${spec.classRef.name}` : "the Machine's class";
  const fault = settings ? "an upgrade.timeout of 0" : "no upgrade.script or upgrade.document";
  return { reason: "UpgradeNotConfigured", message: `${owner} has ${fault}` };
}

function retry(upgrade: UpgradeStatus, now: number): Progress {
  const at = timeOf(upgrade.nextRetryAt);
  if (now < at) return { wait: { at } };
  const attempts = upgrade.attempts + 1;
  return { upgrade: { ...enter(upgrade, "Draining", beginning(upgrade.request, attempts), now), attempts } };
}

/** What keeps a Node from showing that the request has been met. */
function doubtAbout(request: string, node: Node | undefined): string | undefined {
  if (!node) return "its Node is gone";
  if (!isNodeReady(node)) return `Node ${nameOf(node)} is not Ready`;
  const kubelet = node.status.nodeInfo?.kubeletVersion;
  return !namesAVersion(request) || isShownBy(request, kubelet) ? undefined : `Node ${nameOf(node)} shows ${kubelet}`;
}

function verify(view: UpgradeView, upgrade: UpgradeStatus): Progress {
  const { node, settings, now } = view;
  const doubt = doubtAbout(upgrade.request, node);
  const reportsBy = timeOf(upgrade.since) + (namesAVersion(upgrade.request) ? 0 : KUBELET_REPORTS_MS);
  if (!doubt) return now < reportsBy ? { wait: { at: reportsBy } } : { upgrade: succeed(upgrade, now) };
  const timeout = settings?.timeout ?? DEFAULT_TIMEOUT;
  const at = timeOf(upgrade.since) + millisOf(timeout);
  const succeeded = `the command for ${upgrade.request} succeeded`;
  if (now >= at) {
    const message = `${succeeded}, but after ${timeout} ${doubt}`;
    return { upgrade: fail(view, upgrade, { reason: "NotVerified", message }) };
  }
  const message = `${succeeded}, but ${doubt}; waiting up to ${timeout}`;
  return { upgrade: { ...upgrade, message }, wait: { at, every: pace(upgrade, now) } };
}

/** Often at first, when most waits end. */
export const pace = ({ since }: UpgradeStatus, now: number): number => (now - timeOf(since) < 20_000 ? 2000 : 15_000);
