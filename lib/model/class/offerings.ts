import type { MachineClass } from "../../api/machine-class.ts";
import { conditionOf, type Explanation } from "../conditions.ts";
import { nameOf } from "../objects.ts";

/** A class has this condition for as long as a pool uses it. */
export const OFFERINGS_READY = "OfferingsReady";

/** The reasons for which it is True. */
export const OFFERINGS = {
  listed: "Listed",
  /** Something could not be read, and is tried again with the class's next check. */
  estimated: "PricesEstimated",
  /** The provider throttled a read, which each sweep tries again. */
  delayed: "PricesDelayed",
} as const;

/** Whether the class loop has looked at the offerings since the class was last edited. */
export const areOfferingsCurrent = (found: MachineClass): boolean =>
  conditionOf(found, OFFERINGS_READY)?.observedGeneration === found.metadata.generation;

/** Why a class's offerings are missing, old or estimated, for the conditions of its pools. */
export function offeringsDoubt(found: MachineClass): Explanation | undefined {
  const { reason, message } = conditionOf(found, OFFERINGS_READY) ?? {};
  if (!reason || !areOfferingsCurrent(found))
    return { reason: "WaitingForOfferings", message: `MachineClass ${nameOf(found)}: its offerings are being read` };
  return reason === OFFERINGS.listed ? undefined : { reason, message: `MachineClass ${nameOf(found)}: ${message}` };
}
