import type { Machine } from "../api/machine.ts";
import { LABEL } from "../api/names.ts";
import { Nodes } from "../kube/kinds.ts";
import { isBound } from "../model/machine/facts.ts";
import { reassess } from "../model/machine/reassess.ts";
import type { Step } from "../runtime/step.ts";
import { readHeartbeat } from "./heartbeat.ts";
import { unclaimedNodes } from "./lookups.ts";

/**
 * The Machines with their status derived afresh from the Nodes. A stored status can be a sweep old, or older after an
 * outage, which is good enough to count by and not good enough to delete a machine by.
 */
export async function recheck(step: Step, machines: Machine[]): Promise<Machine[]> {
  const unclaimed = machines.some((machine) => isBound(machine) && !machine.status.joinedAt)
    ? await unclaimedNodes(step.workload)
    : [];
  const [claimed, heartbeat] = await Promise.all([
    step.workload.list(Nodes, { labels: { [LABEL.instanceId]: true } }),
    readHeartbeat(step),
  ]);
  return reassess(machines, [...claimed, ...unclaimed], { ...heartbeat, now: step.now() });
}
