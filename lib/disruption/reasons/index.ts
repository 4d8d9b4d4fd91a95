import type { Reason } from "../proposal.ts";
import { advice } from "./advice.ts";
import { consolidation } from "./consolidation.ts";
import { controlPlaneUpdate } from "./control-plane.ts";
import { maxAge } from "./max-age.ts";
import { newTaints } from "./new-taints.ts";
import { poolRollout } from "./pool-rollout.ts";
import { returnToSpot } from "./return-to-spot.ts";
import { rollout } from "./rollout.ts";
import { upgrade } from "./upgrade.ts";
/** Every reason to take a healthy machine out of service. Where several want one machine, the earlier has it. */
export const REASONS: Reason[] = [
  consolidation,
  advice,
  upgrade,
  rollout,
  poolRollout,
  controlPlaneUpdate,
  newTaints,
  maxAge,
  returnToSpot,
];
