import type { MachineClass } from "../../api/machine-class.ts";
import { conditionOf } from "../conditions.ts";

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
