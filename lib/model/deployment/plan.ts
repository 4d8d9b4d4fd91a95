import { MAX_REPLICAS } from "../../api/fleet.ts";
import { type Machine, providerOf } from "../../api/machine.ts";
import type { ClassSnapshot } from "../../api/machine-class.ts";
import type { MachineDeployment } from "../../api/machine-deployment.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import { groupBy, sum } from "../../primitives/lists.ts";
import { scaleDownHold } from "../autoscaler.ts";
import type { ClassState } from "../class/snapshot.ts";
import type { Explanation } from "../conditions.ts";
import { unknownProvider } from "../fleet-status.ts";
import { isBesideSurge } from "../machine/disruption.ts";
import { hasJoined } from "../machine/facts.ts";
import { controllerOf, isDeleting, isOwnedBy, nameOf } from "../objects.ts";
import { limitsOf, maintenanceAt } from "../policy.ts";
import { replicasOf } from "../set/scale-down.ts";
import { type Pin, pinOf } from "./pin.ts";
import { pairsIn } from "./predecessors.ts";
import { matchingSet, newSetName, oldestFirst, templateHashOf } from "./revisions.ts";
import {
  followDeletions,
  isEmptying,
  markedToRemove,
  onDelete,
  recreate,
  rollingUpdate,
  scaleOnly,
  shedMarked,
} from "./strategies.ts";
import { footprintOf, type Tally, tallyOf, wantedIn } from "./tally.ts";

export interface DeploymentView {
  deployment: MachineDeployment;
  /** Every set and Machine with its label, whoever owns them. */
  sets: MachineSet[];
  machines: Machine[];
  class: ClassState;
  providers: string[];
  /** Read only when a rollout would start. */
  outdatedCRDs?: string[];
  /** Read only when `replicas` looks as if it had been removed. */
  hasOlderCRD?: boolean;
  /** Every set of the namespace. Read only when this deployment would grow, or is autoscaled. */
  allSets?: MachineSet[];
  now: number;
}

export interface DeploymentPlan {
  /** The spec that is followed: the deployment's, with the last `replicas` while a scale-down is held. */
  spec: MachineDeployment["spec"];
  /** Its sets, oldest first, each with the replicas that it should have. */
  tallies: Tally[];
  /** The set of the wanted template. It is among `tallies` if it exists, or is to be created now. */
  current?: Tally;
  creation?: { name: string; hash: string; snapshot: ClassSnapshot };
  /** Whether `current` may take the others' place now. */
  isRolling: boolean;
  /** Why it may not. */
  held?: Explanation;
  problem?: Explanation;
  pin: Pin;
  scalingDown: string[];
  /** Empty old sets beyond the history limit. */
  expired: MachineSet[];
  opensAt?: number;
}

const STRATEGIES = { RollingUpdate: rollingUpdate, Recreate: recreate, OnDelete: onDelete };

export function planDeployment(view: DeploymentView): DeploymentPlan {
  const { deployment, now } = view;
  const { status } = deployment;
  const { scaledTo = 0 } = status;
  const heldAtSize = scaleDownHold(deployment, scaledTo, view.hasOlderCRD);
  const spec = heldAtSize ? { ...deployment.spec, replicas: scaledTo } : deployment.spec;
  const { snapshot, problem: classProblem } = view.class;
  const sets = oldestFirst(view.sets.filter((set) => isOwnedBy(set, deployment) && !isDeleting(set)));
  const machinesOf = groupBy(view.machines, (machine) => controllerOf(machine)?.uid);
  const tally = (set?: MachineSet): Tally =>
    tallyOf(set, machinesOf.get(set?.metadata.uid ?? "") ?? [], spec.minReadySeconds, now);
  const existing = sets.map(tally);
  for (const each of existing) followDeletions(each);

  const hash = snapshot && templateHashOf(spec.template, snapshot);
  const image = classProblem ? undefined : snapshot?.resolved.image?.id;
  const pin = pinOf(deployment, sets, view.class);
  const { rollback, set: pinned } = pin;
  const wanted =
    pinned ?? (hash === undefined ? undefined : matchingSet(deployment, sets, hash, image, view.class.halted));
  const creation =
    !wanted && snapshot && hash && !classProblem
      ? { name: newSetName(deployment, hash, image, view.sets.map(nameOf)), hash, snapshot }
      : undefined;
  const current = creation ? tally() : existing.find(({ set }) => set === wanted);
  const olds = existing.filter((each) => each !== current);

  const maintenance = maintenanceAt(spec.maintenanceWindows, now);
  const isRollout = olds.some((old) => footprintOf(old) > 0) || (olds.length > 0 && current !== existing.at(-1));
  const outdated = view.outdatedCRDs?.length
    ? {
        reason: "CRDsOutdated",
        message: `no rollout starts under older CRDs (${view.outdatedCRDs.join(", ")}); apply the output of \`drover manifests\``,
      }
    : undefined;
  const disturbs = spec.strategy.type !== "OnDelete" && olds.some(({ own }) => own.members.some(hasJoined));
  const held =
    !isRollout || !current
      ? undefined
      : (outdated ?? holdOf(spec.paused, disturbs && !maintenance.isOpen, maintenance.opensAt));
  const isRolling = current !== undefined && !held;
  const tallies = isRolling && creation ? [...existing, current] : existing;

  const scalingDown = markedToRemove(existing, status.scalingDown ?? [], scaledTo - spec.replicas);
  const before = wantedIn(existing);
  const { replicas } = spec;
  const limits = limitsOf({ ...deployment, spec });
  // A surge of 0 is often chosen for a quota, so not even a hold goes beyond it.
  const waiting = limits.surge > 0 ? sum(existing, ({ own }) => own.members.filter(isBesideSurge).length) : 0;
  // Such a pair ends with a grant, whatever becomes of the strategy or of the hold that took it beyond the surge.
  const spare = Math.max(spec.strategy.type === "RollingUpdate" ? limits.surge + waiting : 0, pairsIn(existing));
  const scaledDownBy = Math.max(0, scaledTo - replicas);
  // The marked go first and alone: a set that shrank for one must not grow again before it has acted.
  if (scalingDown.length > 0) shedMarked(existing, scalingDown);
  else if (isRolling)
    STRATEGIES[spec.strategy.type]({ olds, current, replicas, ...limits, held: waiting, scaledDownBy });
  else if (spec.strategy.type !== "Recreate" || !isEmptying(existing)) scaleOnly(existing, replicas, spare);

  const total = sum(view.allSets ?? [], (set) => (isOwnedBy(set, deployment) ? 0 : set.spec.replicas)) + spec.replicas;
  const isTooMany = total > MAX_REPLICAS && spec.replicas > before;
  if (isTooMany) for (const each of tallies) each.want = each.set ? replicasOf(each.set, each.own) : 0;

  const unused = olds.filter((old) => footprintOf(old) === 0 && !machinesOf.has(old.set?.metadata.uid ?? ""));
  return {
    spec,
    tallies,
    current,
    creation: isRolling ? creation : undefined,
    isRolling,
    held,
    problem:
      heldAtSize ??
      unknownProvider(providerOf(spec.template.spec), view.providers) ??
      (isTooMany
        ? {
            reason: "TooManyMachines",
            message: `replicas: the cluster would have ${total} machines, and the limit is ${MAX_REPLICAS}`,
          }
        : undefined) ??
      (pinned ? undefined : classProblem) ??
      outdated ??
      maintenance.problem ??
      (rollback?.refusal ? { reason: "RevisionNotFound", message: rollback.refusal } : undefined),
    pin,
    scalingDown,
    expired: isRolling
      ? unused.slice(0, Math.max(0, unused.length - spec.revisionHistoryLimit)).flatMap(({ set }) => set ?? [])
      : [],
    opensAt: held && maintenance.opensAt,
  };
}

export function holdOf(
  isPaused: boolean,
  isOutsideWindow: boolean,
  opensAt: number | undefined,
): Explanation | undefined {
  if (isPaused) return { reason: "Paused", message: "the rollout waits for spec.paused to be cleared" };
  if (!isOutsideWindow) return undefined;
  const when = opensAt === undefined ? "" : `, at ${new Date(opensAt).toISOString()}`;
  return { reason: "OutsideMaintenanceWindow", message: `the rollout waits for the next maintenance window${when}` };
}
