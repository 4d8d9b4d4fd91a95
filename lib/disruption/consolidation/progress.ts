import type { Machine } from "../../api/machine.ts";
import type { Move, MoveBackoff } from "../../api/move.ts";
import { explainLaunch } from "../../model/launch/explain.ts";
import { disruptionOf, grantOf, WAITING_FOR_CHECK } from "../../model/machine/disruption.ts";
import { hasFailed, isBound, isDoomed, isReady } from "../../model/machine/facts.ts";
import { isDeleting, isOwnedBy, isPaused, nameOf, timeOf } from "../../model/objects.ts";
import { countedFor, limitsLeftIn } from "../../model/pool/buying.ts";
import { poolNameOf } from "../../model/pool/members.ts";
import { backoffOf, isMovingOut, type MachineNamed, moveOf } from "../../model/pool/moves.ts";
import type { Supply } from "../../model/provision/view.ts";
import { iso } from "../../primitives/clock.ts";
import { groupBy, sum } from "../../primitives/lists.ts";
import { GRANT_LASTS_MS } from "../plan.ts";
import type { Standing } from "./standing.ts";

/** Longer than any step, so that by then a move is on all its Machines or never will be. */
export const WRITTEN_WITHIN_MS = 30_000;
/** How long a machine may wait for its successors and for the budget. */
const LONGEST_WAIT_MS = 3_600_000;
/** After a first call-off, before a cordon and after one. Each further one doubles it. */
const BACKOFF_MS = { before: 300_000, after: 3_600_000, most: 86_400_000 };

/** Sums of prices are not exact. */
const ROUNDING = 1e-9;

/** A move, and the Machines that have it and are not being deleted. */
export interface Underway {
  move: Move;
  members: Machine[];
}

const idOf = (move: Move | undefined): string | undefined => move && String([move.since, move.removes]);

export function movesAmong(machines: Machine[]): Underway[] {
  const live = machines.filter((machine) => !isDeleting(machine));
  return [...groupBy(live, (machine) => idOf(moveOf(machine))).values()].flatMap((members) => {
    const moves = members.flatMap((machine) => moveOf(machine) ?? []);
    // It goes no further until each of its Machines says that the successors are bought, since any may be the last left.
    const move = moves.find(({ buys }) => buys) ?? moves[0];
    return move ? [{ move, members }] : [];
  });
}

/** It is drained and its deletion is granted, so some step may be about to delete it, whatever becomes of its move. */
export function isPastRecall(machine: Machine, now: number): boolean {
  const { heldSince, grantedAt } = grantOf(machine) ?? {};
  return isMovingOut(machine) && heldSince !== undefined && now < timeOf(grantedAt) + GRANT_LASTS_MS;
}

/** It is next to be cordoned, if its pods still fit elsewhere. */
export const awaitsCheck = (machine: Machine): boolean => disruptionOf(machine)?.blocker?.reason === WAITING_FOR_CHECK;

/** It is on all its Machines, and the `disruption` loop has put them in line. */
export const isInLine = ({ move, members }: Underway): boolean =>
  members.length === move.removes.length && members.every((each) => disruptionOf(each)?.reason === "Consolidation");

function ofMember(machine: Machine, { since }: Move, { pools, now }: Supply, standing: Standing): string | undefined {
  const name = nameOf(machine);
  const policy = pools.find((pool) => nameOf(pool) === poolNameOf(machine))?.spec.consolidation.policy;
  if (policy !== "WhenCheaper") return `the consolidation.policy of its pool is ${policy ?? "gone"}`;
  if (!isReady(machine)) return `${name} is not Ready`;
  if (machine.spec.lifecycleHooks?.preDrain?.length) return `${name} has a preDrain hook`;
  // As for any grant, a pause or a closed window does not stop a drain.
  const obstacle = isMovingOut(machine)
    ? (standing.rivalOf(machine) ?? standing.holdOn(machine))
    : standing.obstacleTo(machine);
  // An edit of the pool is acted on within moments.
  if (obstacle && obstacle.reason !== "WaitingForMachines") return `${name} cannot go: ${obstacle.message}`;
  if (isMovingOut(machine)) return undefined;
  if (moveOf(machine)?.drainedAt) return `${name} has lost its turn`;
  const blocker = disruptionOf(machine)?.blocker?.message ?? "waiting for its turn";
  return now > timeOf(since) + LONGEST_WAIT_MS ? `after an hour, ${name} was still ${blocker}` : undefined;
}

function ofSuccessor(name: string, { sets }: Supply, named: MachineNamed, standing: Standing): string | undefined {
  const machine = named(name);
  if (!machine) {
    const isOnRecord = sets.some(({ status }) => status.creating?.some((each) => each.name === name));
    return isOnRecord ? undefined : `its successor ${name} could not be launched, or was deleted`;
  }
  if (isDeleting(machine)) return `its successor ${name} is going (${machine.status.disruption?.reason ?? "deleted"})`;
  if (isDoomed(machine) || hasFailed(machine)) return `its successor ${name} has failed`;
  const rival = standing.wanted.get(machine);
  if (rival && !rival.blocker) return `its successor ${name} is wanted for ${rival.reason}`;
  const launch = isBound(machine) ? undefined : sets.find((set) => isOwnedBy(machine, set))?.status.launch;
  const { stalled } = explainLaunch(launch);
  return stalled && `its successor ${name} cannot be launched: ${stalled.message}`;
}

/** Why a move must be called off, as far as that shows without its pods. */
export function faultOf({ move, members }: Underway, supply: Supply, named: MachineNamed, standing: Standing) {
  function ofOther(name: string): string | undefined {
    const machine = named(name);
    if (!machine || members.includes(machine)) return undefined;
    if (isDeleting(machine)) return moveOf(machine)?.drainedAt ? undefined : `${name} is going for another reason`;
    const backoff = backoffOf(machine);
    if (backoff && timeOf(backoff.at) >= timeOf(move.since)) return backoff.message;
    return supply.now > timeOf(move.since) + WRITTEN_WITHIN_MS ? `${name} changed as the move began` : undefined;
  }
  const isLost = move.buys && move.removes.some((name) => !named(name));
  return [
    isLost ? "one of its machines is gone" : undefined,
    ...move.removes.map(ofOther),
    ...members.filter((each) => !isPastRecall(each, supply.now)).map((each) => ofMember(each, move, supply, standing)),
    ...(move.buys ? [] : move.successors.map((name) => ofSuccessor(name, supply, named, standing))),
  ].find(Boolean);
}

/** Why its successors cannot be bought after all. What it removes is taken off the limits, as a rollout's machine is. */
export function hindranceTo({ move, members }: Underway, { pools, sets, machines }: Supply): string | undefined {
  const isBought = (name: string): boolean =>
    machines.some((each) => nameOf(each) === name) ||
    sets.some(({ status }) => status.creating?.some((each) => each.name === name));
  for (const [setName, buys] of groupBy(move.buys ?? [], ({ name, set }) => (isBought(name) ? undefined : set))) {
    const pool = pools.find(({ status }) => status.set === setName);
    if (!pool || isDeleting(pool) || isPaused(pool)) return "the pool of its successor has changed";
    const freed = members.filter((each) => poolNameOf(each) === nameOf(pool)).map(countedFor);
    for (const [name, left] of Object.entries(limitsLeftIn(pool, sets, machines))) {
      const over =
        sum(buys, ({ purchase }) => purchase.counted[name] ?? 0) - sum(freed, (each) => each[name] ?? 0) - left;
      if (over > ROUNDING) return `its successors would break the ${name} limit of the pool ${nameOf(pool)}`;
    }
  }
  return undefined;
}

/** For how long a machine is left alone, once `count` of its moves have been called off. */
export const backoffMsOf = (count: number, wasGranted: boolean): number =>
  Math.min(BACKOFF_MS.most, (wasGranted ? BACKOFF_MS.after : BACKOFF_MS.before) * 2 ** (count - 1));

export function backoffAfter(machine: Machine, message: string, now: number): MoveBackoff {
  const count = (backoffOf(machine)?.count ?? 0) + 1;
  return { count, at: iso(now), until: iso(now + backoffMsOf(count, grantOf(machine) !== undefined)), message };
}
