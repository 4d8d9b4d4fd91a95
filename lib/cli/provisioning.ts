import { storedOfferings } from "../actions/offerings.ts";
import { readLedger } from "../actions/provision-ledger.ts";
import { readUnbound, readView, type Sources } from "../actions/provision-reads.ts";
import type { MachinePool } from "../api/machine-pool.ts";
import { createKube, type Kube } from "../kube/client.ts";
import type { Room } from "../model/provision/rooms.ts";
import type { ProvisionView } from "../model/provision/view.ts";
import { type Connection, connect } from "./connection.ts";
import type { ClusterFlags } from "./flags.ts";

/** Where Drover's resources are, and where the pods are. They differ only under a hub. */
export interface Connections {
  control: Connection;
  workload: Kube;
}

export interface NodesFlag {
  nodesContext?: string;
}

export const everywhereIn = ({ transport, clock }: Connection): Kube => createKube({ transport, clock });

export async function connectBoth(flags: ClusterFlags & NodesFlag): Promise<Connections> {
  const control = await connect(flags);
  return {
    control,
    workload: everywhereIn(flags.nodesContext ? await connect({ context: flags.nodesContext }) : control),
  };
}

/** What the `provision` loop would read now, for these pools. */
export async function readAsLoop(
  { control: { kube, clock }, workload }: Connections,
  pools: MachinePool[],
): Promise<{ view: ProvisionView; rooms: Room[] }> {
  const now = clock.now();
  const [{ memory }, unbound] = await Promise.all([readLedger(kube), readUnbound(workload)]);
  const offeringsOf: Sources["offeringsOf"] = async (found) => (await storedOfferings(kube, found))?.instanceTypes;
  return readView({ control: kube, workload, offeringsOf }, { pools, unbound, memory, now });
}
