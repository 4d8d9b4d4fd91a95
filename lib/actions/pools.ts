import { type MachinePool, MachinePools } from "../api/machine-pool.ts";
import { hasStatus, NotInstalledError } from "../kube/errors.ts";
import type { Permission } from "../kube/permission.ts";
import type { Step } from "../runtime/step.ts";

export const listingPools: Permission = { scope: "namespace", kind: MachinePools, verbs: ["list"] };

/** Under older manifests, which neither have nor grant this kind, there are none. */
export async function listPools({ control }: Step): Promise<MachinePool[]> {
  try {
    return await control.list(MachinePools);
  } catch (error) {
    if (error instanceof NotInstalledError || hasStatus(error, 403)) return [];
    throw error;
  }
}
