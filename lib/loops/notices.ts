import pMap from "p-map";
import { machinesLabelled } from "../actions/lookups.ts";
import { recordNotice, replacementFor } from "../actions/notice.ts";
import { toReplacement } from "../actions/wakes.ts";
import type { Cluster } from "../api/cluster.ts";
import { labelValue } from "../api/common.ts";
import { type Machine, providerOf } from "../api/machine.ts";
import { instanceIdOf } from "../api/names.ts";
import type { Notice } from "../drivers/contract.ts";
import { groupBy, inBatches } from "../primitives/lists.ts";
import { messagesFor, publish } from "../runtime/effects.ts";
import type { Host } from "../runtime/host.ts";
import type { RunHere } from "../runtime/runner.ts";
import { noEffects, openStep, type Step } from "../runtime/step.ts";
import { replace } from "./replacement.ts";
import { loopsOf } from "./selection.ts";

/** This many notices for one cluster in one batch are a storm. */
const MANY = 5;
/** Keeps a selector within what a URL may hold. */
const IDS_A_LIST = 50;
/** Half a batch: a storm starts many cold processes, and each new connection costs the API server a handshake. */
const FEW_CONNECTIONS = { concurrency: 5 };

export interface Delivery {
  host: Host;
  cluster: Cluster;
  provider: string;
  signal: AbortSignal;
  /** With it, a warned machine's replacement does not go through the queue. */
  runHere?: RunHere;
}

/** Takes a provider's notices to one cluster's Machines. Those that name no Machine are handed back. */
export async function reportNotices(delivery: Delivery, notices: Notice[]): Promise<{ unmatched: Notice[] }> {
  const { cluster, provider } = delivery;
  const loops = loopsOf(cluster);
  const sought = loops.some(({ name }) => name === "machine") ? notices : [];
  // Every deletion ends with a termination whose Machine has gone, and the inventory finds one that is missed.
  const sure = sought.filter(({ kind }) => kind !== "Terminated");
  let unmatched: Notice[] = [];
  await inStep(delivery, async (step) => {
    for (const notice of notices) step.wake(...loops.flatMap((loop) => loop.onNotice?.(notice, provider) ?? []));
    const find = await finderOf(step, provider, idsOf(sought), idsOf(sure));
    unmatched = notices.filter(({ instanceId }) => find(instanceId).length === 0);
    const found = notices.flatMap((notice) => find(notice.instanceId).map((machine) => ({ machine, notice })));
    await record(delivery, step, found);
  });
  return { unmatched };
}

function record(
  { cluster, provider, runHere }: Delivery,
  step: Step,
  found: { machine: Machine; notice: Notice }[],
): Promise<void> {
  const isOneOfMany = found.length >= MANY;
  if (isOneOfMany || !runHere)
    return forEach(found, ({ machine, notice }) => recordNotice(step, machine, notice, { isOneOfMany }));

  const recording = found.map(({ machine, notice }) => {
    const set = replacementFor(machine, notice)?.name;
    return { set, noticed: recordNotice(step, machine, notice, { isReplacedByCaller: set !== undefined }) };
  });
  for (const [set, its] of groupBy(recording, ({ set }) => set)) {
    const noticed = its.map((each) => each.noticed);
    runHere({ ...toReplacement(set, provider), cluster: cluster.name }, (own) => replace(own, set, noticed));
  }
  return forEach(recording, ({ noticed }) => noticed);
}

/** Wakes whatever waits for a host command on these instances. */
export function reportCommandsEnded(delivery: Delivery, instanceIds: string[]): Promise<void> {
  const waiting = loopsOf(delivery.cluster).filter((loop) => loop.onCommandEnded);
  return inStep(delivery, (step) =>
    forEach(waiting.length > 0 ? instanceIds : [], async (id) => {
      for (const machine of (await finderOf(step, delivery.provider, [id], [id]))(id)) {
        step.wake(...waiting.flatMap((loop) => loop.onCommandEnded?.(machine) ?? []));
      }
    }),
  );
}

/** The Machines of an instance. */
type Finder = (instanceId: string) => Machine[];

const idsOf = (notices: Notice[]): string[] => notices.map(({ instanceId }) => instanceId);

async function finderOf(step: Step, provider: string, instanceIds: string[], sure: string[]): Promise<Finder> {
  const valid = [...new Set(instanceIds)].filter((id) => id !== "" && labelValue.safeParse(id).success);
  const lookUp = (ids: string[]): Promise<Machine[]> =>
    machinesLabelled(
      step.control,
      ids,
      ids.filter((id) => sure.includes(id)),
    );
  const labelled = (await pMap(inBatches(valid, IDS_A_LIST), lookUp, FEW_CONNECTIONS)).flat();
  return (instanceId) =>
    labelled.filter(({ spec }) => providerOf(spec) === provider && instanceIdOf(spec.providerID ?? "") === instanceId);
}

/** One item's failure stops no other. */
async function forEach<T>(items: T[], deliver: (item: T) => Promise<void>): Promise<void> {
  const failures: unknown[] = [];
  await pMap(items, (item) => deliver(item).catch((error: unknown) => failures.push(error)), FEW_CONNECTIONS);
  if (failures.length > 0) throw failures[0];
}

/** The work's wake-ups are sent even if it fails. */
async function inStep(
  { host, cluster, provider, signal }: Delivery,
  work: (step: Step) => Promise<void>,
): Promise<void> {
  if (cluster.paused) return;
  const effects = noEffects();
  try {
    await work(openStep({ host, cluster, signal, effects, logFields: { cluster: cluster.name, provider } }));
  } finally {
    const wakes = messagesFor(host, cluster, loopsOf(cluster), effects.wakes);
    if (wakes.length > 0) await host.send(wakes);
    await publish(host, cluster, effects);
  }
}
