import type { Machine } from "../../api/machine.ts";
import { hasJoined } from "../../model/machine/facts.ts";
import { isPaused, nameOf } from "../../model/objects.ts";
import { successorsAmong } from "../../model/set/predecessors.ts";
import { firstToGo, MARKED, rankIn } from "../../model/set/scale-down.ts";
import { PAUSED, supersededIn } from "../owners.ts";
import type { Proposal, Reason } from "../proposal.ts";
import { awaitingMachines } from "../proposal.ts";

const NOT_MOVING = awaitingMachines("waiting for the rollout to go on");

/** The machines of a deployment's old sets. */
export const rollout: Reason = (owner, { now }) => {
  const { deployment, sets, minReadySeconds } = owner;
  const newest = sets.at(-1);
  if (!deployment || !newest) return [];
  const isManual = deployment.spec.strategy.type === "OnDelete";
  const olds = sets.slice(0, -1);
  const setOf = new Map(olds.flatMap(({ set, staying }) => staying.filter(hasJoined).map((each) => [each, set])));
  if (setOf.size === 0) return [];

  const moving = (isManual ? olds : supersededIn(owner)).map(({ set }) => set);
  const successorOf = successorsAmong(newest.own.members);
  // One that has a successor of its own template holds the surge that the rollout needs.
  const renewing = olds.flatMap(({ own }) => own.successors);
  const rank = rankIn(renewing, minReadySeconds, now);
  const isRenewing = (machine: Machine): boolean => renewing.some(({ predecessor }) => predecessor === machine);
  const order = firstToGo([...setOf.keys()], setOf.size, (machine) => (isRenewing(machine) ? MARKED : rank(machine)));

  return [...order, ...[...setOf.keys()].filter(isPaused)].flatMap((machine): Proposal[] => {
    const set = setOf.get(machine);
    const successor = successorOf(machine);
    // After a switch to OnDelete, a machine whose successor has joined is one too many, and still leaves by this door.
    if (!set || (isManual && !(successor && hasJoined(successor)))) return [];
    return [
      {
        reason: "Rollout",
        owner,
        machine,
        action: { is: "Roll", set },
        successor: successor && { name: nameOf(successor), machine: successor },
        blocker: owner.closed ?? (isPaused(set) ? PAUSED : moving.includes(set) ? undefined : NOT_MOVING),
      },
    ];
  });
};
