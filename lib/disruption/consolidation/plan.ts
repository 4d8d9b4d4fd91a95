import { millisOf } from "../../api/duration.ts";
import type { Machine } from "../../api/machine.ts";
import type { MachinePool } from "../../api/machine-pool.ts";
import { POOL_MEMORY_MS } from "../../model/launch/placement.ts";
import { hasJoined } from "../../model/machine/facts.ts";
import { nameOf, nextOf } from "../../model/objects.ts";
import { goesIfEmpty } from "../../model/pool/emptiness.ts";
import { byName, isAwaited, moveOf } from "../../model/pool/moves.ts";
import { purchaseOf } from "../../model/pool/purchases.ts";
import { type Order, ordersFor } from "../../model/provision/purchases.ts";
import { sum } from "../../primitives/lists.ts";
import { findMoves } from "../../scheduling/moves/search.ts";
import type { Candidate, Move } from "../../scheduling/moves/types.ts";
import { requestsOf } from "../../scheduling/requests.ts";
import { candidateOf, type Kept, noSavingOn, objectionTo, type Subject, waitOf } from "./candidates.ts";
import { isTenant, occupies, runsToItsEnd } from "./kept-pods.ts";
import { type Batch, type Change, changeOf, type Memory } from "./memory.ts";
import { priceOf } from "./prices.ts";
import { movesAmong } from "./progress.ts";
import { type Load, loadAfter, steadyAt } from "./saving.ts";
import { standingIn } from "./standing.ts";
import { clusterViewOf, planInputOf, podsIn, type Survey } from "./survey.ts";

/** The most machines that one step sets out to remove. */
const MOST_AT_ONCE = 40;

const MOVING = { reason: "Moving", message: "a move that is under way counts on it" };

export interface Terms {
  memory: Memory;
  batch: Batch;
  /** `Note` looks for no move. `Preview` looks as if every pool were WhenCheaper, at rest and inside its windows. */
  mode: "Note" | "Act" | "Preview";
}

export interface PlannedMove {
  removes: Machine[];
  orders: Order[];
  /** In dollars an hour. */
  saving: number;
  /** Those that it restarts, as NAMESPACE/NAME. */
  pods: string[];
}

export interface Consolidation {
  moves: PlannedMove[];
  /** The pools' machines that are to go for being empty, with their prices, and why each of the others stays. */
  empty: Map<Machine, number>;
  kept: Map<Machine, Kept>;
  changes: Map<Machine, Change>;
  /** What is to be remembered of this look. */
  batch: Batch;
}

function loadIn(survey: Survey, before: Load | undefined): Load {
  // A pod that is being moved is on no Node for a moment, or on two.
  if (before && movesAmong(survey.machines).length > 0) return before;
  const requests = survey.rooms
    .flatMap((room) => podsIn(survey, room))
    .filter((pod) => isTenant(pod) && !runsToItsEnd(pod))
    .map(({ spec }) => requestsOf(spec));
  const total = { cpu: sum(requests, ({ cpu = 0 }) => cpu), memory: sum(requests, ({ memory = 0 }) => memory) };
  const load = loadAfter(before, total, survey.now);
  // A batch's load also changes when a successor falls in another batch, so its pauses say nothing of the workloads.
  return survey.isWhole ? load : { ...load, pauses: undefined };
}

const consolidating = (pool: MachinePool): MachinePool => ({
  ...pool,
  spec: { ...pool.spec, consolidation: { ...pool.spec.consolidation, policy: "WhenCheaper" } },
});

/** Which of the surveyed machines a move could remove, and the moves that pay. */
export function planConsolidation(survey: Survey, { memory, batch, mode }: Terms): Consolidation {
  const { now } = survey;
  const isPreview = mode === "Preview";
  const standing = standingIn(clusterViewOf(survey));
  const { input, markets } = planInputOf(survey, standing.wanted);
  const named = byName(survey.machines);
  const load = loadIn(survey, batch.load);
  const [empty, kept, changes] = [new Map<Machine, number>(), new Map<Machine, Kept>(), new Map<Machine, Change>()];
  const subjects = new Map<string, Subject>();
  const candidates: Candidate[] = [];

  for (const [i, room] of survey.rooms.entries()) {
    const [{ machine, spec }, node, pods] = [room, input.nodes[i], podsIn(survey, room)];
    const pool = survey.pools.find((each) => nameOf(each) === room.pool);
    if (!machine || !pool || !node || !hasJoined(machine) || !purchaseOf(machine)) continue;
    const change = changeOf(memory, machine, pods, now);
    changes.set(machine, change);
    const price = priceOf(machine, survey.offerings.get(spec?.classRef?.name ?? ""));
    const hold = standing.holdOn(machine);
    if (
      !hold &&
      !pods.some((pod) => occupies(pod, now)) &&
      goesIfEmpty(machine, isPreview ? consolidating(pool) : pool, named)
    ) {
      empty.set(machine, price ?? 0);
      continue;
    }

    const subject = { machine, pool, node, pods, price, refusal: survey.refusals.get(room.name) };
    const why =
      (isPreview ? (hold ?? standing.rivalOf(machine)) : standing.obstacleTo(machine)) ??
      (moveOf(machine) || isAwaited(machine, named) ? MOVING : undefined) ??
      objectionTo(subject, now) ??
      (isPreview ? undefined : waitOf(subject, change[1] * 1000, now));
    const steadyFrom = isPreview ? now : steadyAt(load, millisOf(pool.spec.consolidation.after));
    const candidate = candidateOf(subject, now >= steadyFrom);
    kept.set(machine, why ?? noSavingOn(candidate, now < steadyFrom ? steadyFrom : undefined));
    if (why) continue;
    subjects.set(room.name, subject);
    candidates.push(candidate);
  }

  const { moves, next } = findMoves({
    ...input,
    candidates: mode === "Note" ? [] : candidates,
    empty: Object.fromEntries([...empty].map(([machine, price]) => [nameOf(machine), price])),
    enough: isPreview ? Number.POSITIVE_INFINITY : Math.min(MOST_AT_ONCE, standing.limit),
    from: batch.from,
  });
  function plannedOf({ removes, buys, saving }: Move): PlannedMove {
    const gone = removes.flatMap((name) => subjects.get(name) ?? []);
    const shapes = gone.flatMap(({ node }) => node.pods.map(({ shape }) => shape));
    for (const { machine } of gone) kept.delete(machine);
    return {
      removes: gone.map(({ machine }) => machine),
      orders: ordersFor(buys, markets, shapes).map((order) => ({
        ...order,
        purchase: { ...order.purchase, pods: undefined, consolidates: removes },
      })),
      saving: Number(saving.toFixed(6)),
      pods: gone.flatMap(({ pods }) =>
        pods.filter(isTenant).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
      ),
    };
  }
  const planned = moves.map(plannedOf);

  const avoidsOfferings = candidates.length > 0 && input.pools.some((pool) => pool.empty?.length);
  const moments = [...[...kept.values()].map(({ until }) => until), avoidsOfferings ? now + POOL_MEMORY_MS : undefined];
  const dueAt = next === undefined ? nextOf(now, moments.filter(Number.isFinite)) : now;
  return { moves: planned, empty, kept, changes, batch: { isStale: false, dueAt, from: next, load } };
}
