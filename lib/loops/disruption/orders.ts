import { toSet } from "../../actions/wakes.ts";
import type { MachineSet, Reservation } from "../../api/machine-set.ts";
import { MachineSets } from "../../api/machine-set.ts";
import type { Decision } from "../../disruption/decision.ts";
import { hasStatus } from "../../kube/errors.ts";
import { nameOf } from "../../model/objects.ts";
import { isPooled } from "../../model/pool/members.ts";
import { inheritedFrom } from "../../model/pool/purchases.ts";
import { newMachineName } from "../../model/set/members.ts";
import { some } from "../../primitives/lists.ts";
import { randomHex } from "../../runtime/effects.ts";
import type { Step } from "../../runtime/step.ts";
/** What a set is to do. It carries out whatever its status records, whoever wrote it there. */
export interface Order {
  set: MachineSet;
  successors: Omit<Reservation, "name">[];
  deleting: string[];
}

export function ordersIn(decisions: Decision[]): Order[] {
  const orders = new Map<MachineSet, Order>();
  for (const { proposal, record, isGrant } of decisions) {
    const { action, machine, successor } = proposal;
    if (action.is !== "Roll" && action.is !== "Renew" && action.is !== "Remove") continue;
    const order = orders.get(action.set) ?? { set: action.set, successors: [], deleting: [] };
    if (isGrant && record.stage === "Draining") order.deleting.push(machine.metadata.uid);
    else if (action.is === "Renew" && !successor && record.stage !== "Pending")
      order.successors.push({
        replaces: nameOf(machine),
        reason: action.as,
        purchase: isPooled(action.set) ? inheritedFrom(machine) : undefined,
      });
    else continue;
    orders.set(action.set, order);
  }
  return [...orders.values()];
}

/**
 * The write carries the set's resourceVersion, so the deployment either sees it or has made it conflict. A deletion
 * rests only on the set's spec, so it is tried once more if nothing but the status has changed.
 */
export async function tellSet(step: Step, { set, successors, deleting }: Order): Promise<MachineSet> {
  const reservations = successors.map((each) => ({ name: newMachineName(set, randomHex(step.host, 4)), ...each }));
  const write = (latest: MachineSet): Promise<MachineSet> =>
    step.control.patchStatus(MachineSets, latest, {
      creating: some([...(latest.status.creating ?? []), ...reservations]),
      deleting: some([...new Set([...(latest.status.deleting ?? []), ...deleting])]),
    });
  const written = await write(set).catch(async (error: unknown) => {
    const latest =
      hasStatus(error, 409) && successors.length === 0 && (await step.control.get(MachineSets, nameOf(set)));
    if (!latest || latest.metadata.uid !== set.metadata.uid || latest.metadata.generation !== set.metadata.generation)
      throw error;
    return write(latest);
  });
  step.wake(toSet(nameOf(set)));
  return written;
}
