import { hasJoined, isAvailable } from "../../model/machine/facts.ts";
import { isPaused, nameOf } from "../../model/objects.ts";
import { isOutdated, successorsIn } from "../../model/pool/successors.ts";
import { firstToGo, rankIn } from "../../model/set/scale-down.ts";
import { PAUSED } from "../owners.ts";
import type { Proposal, Reason } from "../proposal.ts";
import { awaitingSuccessor } from "../proposal.ts";

/** A pool's machines of an old revision, and those that its requirements no longer allow. The `pool` loop buys their successors. */
export const poolRollout: Reason = (owner, { now }) => {
  const { pool, sets } = owner;
  // Its loop may be between the writes that make another set the current one.
  const current = sets.find(({ set }) => nameOf(set) === pool?.status.set)?.set;
  if (!pool || !current || current !== sets.at(-1)?.set) return [];
  const setOf = new Map(
    sets.flatMap(({ set, staying }) =>
      staying.filter((each) => hasJoined(each) && isOutdated(each, pool, current)).map((each) => [each, set]),
    ),
  );
  if (setOf.size === 0) return [];

  const successorOf = successorsIn(pool, current, owner.machines);
  const order = firstToGo([...setOf.keys()], setOf.size, rankIn([], 0, now));
  return [...order, ...[...setOf.keys()].filter(isPaused)].flatMap((machine): Proposal[] => {
    const [set, successor] = [setOf.get(machine), successorOf(machine)];
    if (!set) return [];
    const name = successor && nameOf(successor);
    return [
      {
        reason: "Rollout",
        owner,
        machine,
        action: { is: "Roll", set },
        successor: name ? { name, machine: successor } : undefined,
        blocker: owner.closed ?? (isPaused(set) || isPaused(current) ? PAUSED : undefined),
        unready: successor && isAvailable(successor, 0, now) ? undefined : awaitingSuccessor(name),
      },
    ];
  });
};
