import type { CarePolicy } from "../../api/fleet.ts";
import type { Machine } from "../../api/machine.ts";
import { providerOf } from "../../api/machine.ts";
import type { MachineDeployment } from "../../api/machine-deployment.ts";
import { MachineDeployments } from "../../api/machine-deployment.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import { isHeldAtSize } from "../../model/autoscaler.ts";
import { isDeleting, isPaused, ownerOf } from "../../model/objects.ts";
import { DEFAULT_POLICY } from "../../model/policy.ts";
import type { Losses } from "../../model/set/scale-down.ts";

export interface SetView {
  set: MachineSet;
  deployment?: MachineDeployment;
  machines: Machine[];
  /** The Machines of its deployment's other sets, since budgets are the deployment's. */
  siblings: Machine[];
  /** The providers that the cluster has loaded. */
  providers: string[];
  /** Read only when `replicas` looks as if it had been removed. */
  hasOlderCRD?: boolean;
  /** Every set of the namespace. Read only when this one is autoscaled. */
  allSets?: MachineSet[];
  /** Read only when a scale-down has a choice among machines that serve. */
  losses?: Losses;
  now: number;
}

export const policyOf = ({ deployment }: SetView): CarePolicy => deployment?.spec ?? DEFAULT_POLICY;

/** The number that percentages are of. */
export const fleetSizeOf = ({ deployment, set }: SetView): number =>
  (deployment && isHeldAtSize(deployment) ? deployment.status.scaledTo : undefined) ??
  (deployment ?? set).spec.replicas;

/** A set whose deployment is going must not make machines that nobody will want. */
const isAbandoned = ({ set, deployment }: SetView): boolean =>
  ownerOf(set, MachineDeployments) !== undefined && (!deployment || isDeleting(deployment));

/** Nothing but interruptions is handled. */
export const isHalted = (view: SetView): boolean =>
  isPaused(view.set) || (view.deployment !== undefined && isPaused(view.deployment)) || isAbandoned(view);

export const mayCreate = (view: SetView): boolean =>
  !isAbandoned(view) && view.providers.includes(providerOf(view.set.spec.template.spec));
