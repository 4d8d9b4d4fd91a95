import type { Machine } from "../../api/machine.ts";
import type { JsonObject } from "../../kube/merge-patch.ts";
import { listed } from "../../primitives/lists.ts";
import type { Explanation } from "../conditions.ts";
import { blockerAmong } from "../machine/disruption.ts";
import { isReady } from "../machine/facts.ts";
import { isNodeReady, machinesByInstance, nodesByInstance } from "../nodes.ts";
import { nameOf } from "../objects.ts";
import { hasUpgradeInFlight } from "../upgrade/facts.ts";
import type { RolloutPlan } from "../upgrade/rollout.ts";
import { isControlPlaneNode } from "./facts.ts";
import { type Failures, failuresAfter, skewIn, standingFailures } from "./failures.ts";
import { isCurrent, judgeEtcd } from "./membership.ts";
import { placesOf } from "./occupants.ts";
import { type Move, nextMove, type Rules } from "./strategy.ts";
import { patchFor } from "./template.ts";
import { ETCD_IS_STALE, planUpgrade } from "./upgrade.ts";
import { isActive, managesEtcd, type View } from "./view.ts";

const MAX_FAILED_REPLACEMENTS = 3;

export interface Plan {
  /** What an active set that is not degraded would do next. */
  move?: Move;
  /** Whether this one does it. */
  acts: boolean;
  degraded?: Explanation;
  failures: Failures;
  upgrade: RolloutPlan;
  /** Adoptions and edits. They come before any move. */
  patches: { machine: Machine; patch: JsonObject }[];
}

const UNANSWERED = { reason: "ClusterUnreachable", message: "the cluster's Nodes cannot be listed" };

function degradationOf({ set, machines, seats, nodes = [] }: View, failures: Failures): Explanation | undefined {
  // A Machine that was deleted and is held by a hook still serves.
  const serves = (machine: Machine): boolean =>
    isReady(machine) || (machine.status.phase === "Terminating" && servesOn(machine, nodes));
  if (!machines.some(serves)) return { reason: "NoReadyMachines", message: "no Machine of the set is Ready" };

  const machineOf = machinesByInstance(machines);
  const unmanaged = nodes.filter((node) => isControlPlaneNode(node) && !machineOf(node.spec.providerID)).map(nameOf);
  if (unmanaged.length > 0) {
    return {
      reason: "UnmanagedNodes",
      message: `control-plane Nodes have no Machine in the set: ${listed(unmanaged)}`,
    };
  }
  const indexes = seats.filter(({ live }) => live.length > 0).map(({ index }) => index);
  if (indexes.length > set.spec.replicas) {
    const message = `Machines have the indexes ${indexes.join(", ")}, and replicas is ${set.spec.replicas}`;
    return { reason: "TooManyIndexes", message };
  }
  if (!failures || failures.count < MAX_FAILED_REPLACEMENTS) return undefined;
  const message = `${failures.count} replacements failed in a row; edit the set or its class to try again. The last: ${failures.message}`;
  return { reason: "ReplacementsFailed", message };
}

function servesOn(machine: Machine, nodes: NonNullable<View["nodes"]>): boolean {
  const node = nodesByInstance(nodes)(machine.spec.providerID);
  return node !== undefined && isNodeReady(node) && !node.spec.unschedulable;
}

function rulesOf({ set, machines, snapshot, classProblem, freeze }: View, failures: Failures): Rules {
  const unresolved = { reason: "WaitingForClass", message: "waiting for the class to be resolved" };
  const etcd = managesEtcd(set) && isActive(set) ? judgeEtcd(set.status.etcd, machines) : undefined;
  const upgrading = machines.some(hasUpgradeInFlight)
    ? { reason: "Upgrading", message: "waiting for a machine's in-place upgrade to end" }
    : undefined;
  const doubt = etcd && (etcd.isKnown ? (isCurrent(set, machines) ? undefined : ETCD_IS_STALE) : etcd.trouble);
  return {
    type: set.spec.strategy.type,
    cannotCreate: snapshot ? (skewIn(failures) ?? doubt) : (classProblem ?? unresolved),
    cannotRoll: freeze ?? upgrading ?? etcd?.trouble,
    blocker: blockerAmong(machines),
  };
}

export function planControlPlane(view: View): Plan {
  const { set, seats, snapshot, nodes } = view;
  const recorded = standingFailures(view);
  const move = nextMove(placesOf(view), rulesOf(view, recorded));
  const standing = !snapshot || move ? recorded : undefined;

  const degraded = degradationOf(view, standing);
  const mayAct = isActive(set) && !degraded && nodes !== undefined;
  const patches = (mayAct ? seats : []).flatMap((seat) =>
    [...seat.live, ...seat.leaving].flatMap((machine) => {
      const patch = patchFor(view, seat, machine);
      return patch ? [{ machine, patch }] : [];
    }),
  );
  const acts = mayAct && patches.length === 0;

  const failures = acts && move ? failuresAfter(view, standing, move) : standing;
  const upgrade = planUpgrade(view, move, degraded ?? (nodes ? undefined : UNANSWERED));
  return { upgrade, move: move && !nodes ? UNANSWERED : move, acts, degraded, failures, patches };
}
