import pMap from "p-map";
import { buy, named } from "../../actions/buy.ts";
import { readOfferings } from "../../actions/offerings.ts";
import { hold } from "../../actions/ownership.ts";
import { listPools } from "../../actions/pools.ts";
import { type Ledger, readLedger, writeLedger } from "../../actions/provision-ledger.ts";
import { type Opening, readUnbound, readView, withPodsOf } from "../../actions/provision-reads.ts";
import { soon, toConsolidation, toMachine, toMoves, toPool, toProvision } from "../../actions/wakes.ts";
import type { Machine } from "../../api/machine.ts";
import { Machines } from "../../api/machine.ts";
import { ANNOTATION } from "../../api/names.ts";
import { PARALLEL } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { Pods } from "../../kube/kinds.ts";
import { hashOf, nameOf, nextOf } from "../../model/objects.ts";
import { gatherUntil } from "../../model/provision/bursts.ts";
import { decide, openingUntil } from "../../model/provision/decision.ts";
import { needsMachine } from "../../model/provision/demand.ts";
import { giveUp } from "../../model/provision/failing.ts";
import { decideHeadroom, hasHeadroom, isMarked, offeringHeadroom } from "../../model/provision/headroom.ts";
import { newsFor } from "../../model/provision/news.ts";
import type { Room } from "../../model/provision/rooms.ts";
import { verdictsOf } from "../../model/provision/verdicts.ts";
import { DONE, type Outcome, type Step } from "../../runtime/step.ts";
import { isHindered, reportForbidden, reportHeadroom } from "./condition.ts";

export async function provisionStep(step: Step): Promise<Outcome> {
  const now = step.now();
  const [ledger, pools, [unbound]] = await Promise.all([
    readLedger(step.control),
    listPools(step),
    Promise.allSettled([readUnbound(step.workload)]),
  ]);
  if (pools.length === 0) return DONE;
  try {
    if (unbound.status === "rejected") throw unbound.reason;
    const waiting = unbound.value.filter(needsMachine);
    const hasOtherWork = ledger.memory.keepsHeadroom || pools.some((pool) => hasHeadroom(pool) || isHindered(pool));
    if (waiting.length === 0 && !hasOtherWork) return DONE;
    const at = gatherUntil(waiting, ledger.memory.boughtAt, now);
    return at ? { at } : await provision(step, ledger, { pools, unbound: unbound.value, memory: ledger.memory, now });
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    await reportForbidden(step, pools, error);
    throw error;
  }
}

async function provision(step: Step, ledger: Ledger, opening: Opening): Promise<Outcome> {
  const { control, workload } = step;
  const { view, rooms } = await readView(
    { control, workload, offeringsOf: (found) => readOfferings(step, found) },
    opening,
  );
  const decision = decide(view, rooms);
  const opensAt = decision.orders.length > 0 && openingUntil(decision.markets, view.now);
  if (opensAt) return { at: opensAt };

  const keepsHeadroom = view.pools.some(hasHeadroom);
  const headroom =
    decision.orders.length === 0
      ? decideHeadroom(await withPodsOf(workload, view, offeringHeadroom(rooms, view.pools)), rooms, decision)
      : undefined;
  if (!headroom && keepsHeadroom) step.wake(soon(toProvision));
  const orders = named(step, headroom?.orders ?? decision.orders);
  const names = orders.map(({ name }) => name);

  const starting = [...rooms.filter(({ stage }) => stage !== "Closed").map(({ name }) => name), ...names];
  const verdicts = verdictsOf(view, rooms, decision, names);
  const { events, told, hasMore } = newsFor(view.pending, verdicts, {
    told: view.memory.told,
    starting,
    now: view.now,
  });
  const givenUp = giveUp(view, rooms, decision);
  const next = {
    ...view.memory,
    failing: givenUp.failing,
    misses: (headroom ?? decision).misses,
    sizes: decision.sizes,
    keepsHeadroom: keepsHeadroom || rooms.some(isMarked),
  };
  if (orders.length > 0) await buy(step, ledger, { ...next, told, boughtAt: step.now() }, view.sets, orders);
  else if (events.length > 0 || hashOf(next) !== hashOf(view.memory))
    await writeLedger(control, ledger, { ...next, told });

  await pMap(givenUp.machines, (machine) => abandon(step, machine), PARALLEL);
  for (const { pod, verdict } of events) {
    const type = verdict.reason === "MachineComing" ? "Normal" : "Warning";
    step.report({ kind: Pods, object: pod, type, reason: verdict.reason, message: verdict.message });
  }
  if (rooms.some(({ name, isReopening }) => isReopening && decision.plan.placed.has(name))) step.wake(soon(toMoves));
  if (hasMore) step.wake({ ...toProvision, slotMs: 2000 });
  if (headroom) {
    await markHolders(step, rooms, headroom.holders);
    await reportHeadroom(step, view.pools, headroom);
  }
  return { at: nextOf(step.now() - 1000, [decision.at, headroom?.at]) };
}

/** Only as it was read, since it may have joined meanwhile. */
async function abandon(step: Step, machine: Machine): Promise<void> {
  await step.control.delete(Machines, await hold(step.control, Machines, machine), { ifUnchanged: true });
  const message = `${nameOf(machine)} cannot start, and another pool can take its pods`;
  step.report({ kind: Machines, object: machine, type: "Warning", reason: "Abandoned", message });
  step.wake(toMachine(machine), soon(toProvision));
}

/** A Machine that holds headroom is not removed as empty. */
async function markHolders(step: Step, rooms: Room[], holders: Set<string>): Promise<void> {
  async function mark({ name, machine, pool }: Room): Promise<void> {
    if (!machine) return;
    const annotations = { [ANNOTATION.headroom]: holders.has(name) ? "true" : null };
    await step.control.patch(Machines, machine, { metadata: { annotations } }, { unguarded: true });
    step.wake(soon(toConsolidation, rooms.length));
    if (pool && !holders.has(name)) step.wake(soon(toPool(pool)));
  }
  await pMap(
    rooms.filter((room) => isMarked(room) !== holders.has(room.name)),
    mark,
    PARALLEL,
  );
}
