import pMap from "p-map";
import type { Machine } from "../../api/machine.ts";
import { mustLeave } from "../../disruption/drain-plan.ts";
import { heldUntil, holdOn } from "../../disruption/holds.ts";
import { PARALLEL } from "../../kube/client.ts";
import { Nodes, type Pod, Pods } from "../../kube/kinds.ts";
import { controllerOf, nameOf } from "../../model/objects.ts";
import type { Losses } from "../../model/set/scale-down.ts";
import { withDeadline } from "../../primitives/clock.ts";
import { sum } from "../../primitives/lists.ts";
import { describe } from "../../primitives/log.ts";
import type { Step } from "../../runtime/step.ts";

/** The choice is only better for knowing the pods, so it must not hold up the scale-down. */
const MAX_NODES = 500;
const READ_MS = 4000;

/** More than a Node has pods. */
const IRREPLACEABLE = 1000;

function lossOf(pod: Pod, now: number): number {
  if (!mustLeave(pod)) return 0;
  return !controllerOf(pod) || heldUntil(pod) > now ? IRREPLACEABLE : 1;
}

/** What losing each of these machines would cost, for as many as can be read in time. */
export async function readLosses(step: Step, machines: Machine[]): Promise<Losses> {
  const losses = new Map<string, number>();
  const held = new Set<string | undefined>(
    (await step.workload.list(Nodes, { cached: true })).filter(holdOn).map(nameOf),
  );
  async function read(machine: Machine): Promise<void> {
    const node = machine.status.nodeRef?.name;
    const pods = node ? await step.workload.list(Pods, { fields: { "spec.nodeName": node }, cached: true }) : [];
    const own = holdOn(machine) || held.has(node) ? IRREPLACEABLE : 0;
    losses.set(nameOf(machine), own + sum(pods, (pod) => lossOf(pod, step.now())));
  }
  await withDeadline(step.host.clock, READ_MS, (signal) =>
    pMap(machines.slice(0, MAX_NODES), read, { ...PARALLEL, signal }),
  ).catch((error: unknown) => step.log.warn("cannot read the pods of every machine", { error: describe(error) }));
  return new Map(losses);
}
