import type { Reason } from "../proposal.ts";
import { advice } from "./advice.ts";
import { controlPlaneUpdate } from "./control-plane.ts";
import { maxAge } from "./max-age.ts";
import { newTaints } from "./new-taints.ts";
import { returnToSpot } from "./return-to-spot.ts";
import { rollout } from "./rollout.ts";
import { upgrade } from "./upgrade.ts";
/** Every reason to take a healthy machine out of service. Where several want one machine, the earlier has it. */
export const REASONS: Reason[] = [advice, upgrade, rollout, controlPlaneUpdate, newTaints, maxAge, returnToSpot];
