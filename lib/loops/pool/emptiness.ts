import pMap from "p-map";
import { soon, toDisruption, toPool } from "../../actions/wakes.ts";
import type { Machine } from "../../api/machine.ts";
import { Machines } from "../../api/machine.ts";
import { MachinePools } from "../../api/machine-pool.ts";
import { ANNOTATION } from "../../api/names.ts";
import { hasFinished, mustLeave } from "../../disruption/drain-plan.ts";
import { PARALLEL } from "../../kube/client.ts";
import { type Pod, Pods } from "../../kube/kinds.ts";
import { predecessorOf } from "../../model/machine/disruption.ts";
import { setNameOf } from "../../model/machine/facts.ts";
import { isDeleting, isPaused, nameOf, timeOf } from "../../model/objects.ts";
import { emptySince, goesIfEmpty } from "../../model/pool/emptiness.ts";
import { poolNameOf } from "../../model/pool/members.ts";
import { iso } from "../../primitives/clock.ts";
import { groupBy, inTurns } from "../../primitives/lists.ts";
import type { Wake } from "../../runtime/keys.ts";
import type { Outcome, Step } from "../../runtime/step.ts";
import { DONE } from "../../runtime/step.ts";
import type { Snapshot } from "../loop.ts";

/** The key that notes whether one Machine is empty. No object's name holds a slash. */
export const EMPTINESS_PREFIX = "machine/";
/** For this long after it joined, a machine may be what a pending pod is about to land on. */
const YOUNG_MS = 300_000;
/** How many Nodes' pods a sweep reads. A larger cluster's machines take turns. */
const NODES_PER_SWEEP = 100;

const isYoung = ({ status }: Machine, now: number): boolean => now < timeOf(status.joinedAt) + YOUNG_MS;

/** A pod that drains skip needs its machine all the same. */
const isWorkload = (pod: Pod): boolean => mustLeave({ ...pod, metadata: { ...pod.metadata, labels: undefined } });

const hasPendingPods = ({ workload }: Step): Promise<boolean> =>
  workload.some(Pods, { fields: { "spec.nodeName": "", "status.phase": "Pending" } }, (pod) => !isDeleting(pod));

async function podsOn({ workload }: Step, { status }: Machine): Promise<Pod[]> {
  return status.nodeRef ? workload.list(Pods, { fields: { "spec.nodeName": status.nodeRef.name }, cached: true }) : [];
}

/** What its annotation should say. A job that has come and gone since the last look starts the time afresh. */
function emptyAsOf(machine: Machine, pods: Pod[], arePodsPending: boolean, now: number): number {
  if (pods.some(isWorkload) || (arePodsPending && isYoung(machine, now))) return 0;
  const since = emptySince(machine);
  const ranSince = (pod: Pod): boolean =>
    hasFinished(pod) && since < timeOf(pod.status.startTime) && timeOf(pod.status.startTime) <= now;
  return since === 0 || pods.some(ranSince) ? now : since;
}

export async function emptinessStep(step: Step, name: string): Promise<Outcome> {
  const { control } = step;
  const machine = await control.get(Machines, name);
  const poolName = machine && !isDeleting(machine) && !isPaused(machine) && poolNameOf(machine);
  if (!machine || !poolName) return DONE;
  const predecessorName = predecessorOf(machine);
  const [pool, predecessor] = await Promise.all([
    control.get(MachinePools, poolName),
    predecessorName ? control.get(Machines, predecessorName) : undefined,
  ]);
  if (!pool || isPaused(pool)) return DONE;

  let since = 0;
  if (goesIfEmpty(machine, pool, predecessor)) {
    // The pending first, or a pod that lands between the two reads would be in neither.
    const arePodsPending = isYoung(machine, step.now()) && (await hasPendingPods(step));
    since = emptyAsOf(machine, await podsOn(step, machine), arePodsPending, step.now());
  }
  if (since === emptySince(machine)) return DONE;
  await control.patch(Machines, machine, {
    metadata: { annotations: { [ANNOTATION.emptySince]: since ? iso(since) : null } },
  });
  step.wake(soon(toDisruption, pool.status.machines));
  return DONE;
}

/** The Machines whose annotation is not true of their pods. Running pods are not watched, so only this finds them. */
export async function findEmptied(step: Step, { pools, machines, nodes = [], now }: Snapshot): Promise<Wake[]> {
  if (pools.length === 0) return [];
  const byName = new Map<string | undefined, Machine>(machines.map((machine) => [nameOf(machine), machine]));
  const [candidates, stale]: [Machine[], Machine[]] = [[], []];
  for (const machine of machines.filter((each) => setNameOf(each) && !isDeleting(each) && !isPaused(each))) {
    const pool = pools.find((each) => nameOf(each) === poolNameOf(machine) && !isPaused(each));
    if (pool && goesIfEmpty(machine, pool, byName.get(predecessorOf(machine)))) candidates.push(machine);
    else if (pool && emptySince(machine) > 0) stale.push(machine);
  }

  const turn = [...groupBy(candidates, (each) => emptySince(each) > 0).values()].flatMap((alike) =>
    inTurns(alike, NODES_PER_SWEEP, now),
  );
  const pods =
    nodes.length > NODES_PER_SWEEP
      ? await pMap(turn, (each) => podsOn(step, each), PARALLEL)
      : await podsOnEach(step, turn);
  const isAtStake = turn.some((machine, i) => isYoung(machine, now) && !pods[i]?.some(isWorkload));
  const arePodsPending = isAtStake && (await hasPendingPods(step));
  const changed = turn.filter(
    (machine, i) => emptyAsOf(machine, pods[i] ?? [], arePodsPending, now) !== emptySince(machine),
  );
  return [...stale, ...changed].map((machine) => ({ ...toPool(EMPTINESS_PREFIX + nameOf(machine)), isPaced: true }));
}

/** In one request, for a small cluster. */
async function podsOnEach({ workload }: Step, machines: Machine[]): Promise<Pod[][]> {
  const all = machines.length > 0 ? await workload.list(Pods, { cached: true }) : [];
  const byNode = groupBy(all, ({ spec }) => spec.nodeName);
  return machines.map(({ status }) => (status.nodeRef && byNode.get(status.nodeRef.name)) ?? []);
}
