import type { MachineDeployment } from "../../api/machine-deployment.ts";
import type { MachinePool } from "../../api/machine-pool.ts";

/** What has a set for each revision of its template and class. */
export type SetOwner = MachineDeployment | MachinePool;

export const isPool = (owner: SetOwner): owner is MachinePool => "consolidation" in owner.spec;
