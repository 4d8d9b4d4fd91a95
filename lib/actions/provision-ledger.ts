import { jsonAnnotation } from "../kube/annotations.ts";
import type { Kube } from "../kube/client.ts";
import { KubeError } from "../kube/errors.ts";
import { type Lease, Leases } from "../kube/kinds.ts";
import { type Memory, memory } from "../model/provision/memory.ts";

const NAME = "drover-provision";
const MEMORY = "drover.io/provisioning";

/** No resourceVersion can guard purchases in different sets. So each is first claimed here, where a twin's conflicts. */
export interface Ledger {
  lease?: Lease;
  memory: Memory;
}

export async function readLedger(control: Kube): Promise<Ledger> {
  const lease = await control.get(Leases, NAME);
  return { lease, memory: (lease && jsonAnnotation(lease, MEMORY, memory)) ?? memory.parse({}) };
}

/** Fails with a 409 unless the ledger is as it was read. */
export async function writeLedger(control: Kube, { lease }: Ledger, next: Memory): Promise<Ledger> {
  const annotations = { [MEMORY]: JSON.stringify(next) };
  const written = lease
    ? await control.patch(Leases, lease, { metadata: { annotations } })
    : await control.create(Leases, { metadata: { name: NAME, annotations }, spec: {} });
  if (written) return { lease: written, memory: next };
  throw new KubeError({ method: "POST", path: `leases/${NAME}` }, { status: 409, body: "another step has made it" });
}
