import type { Loop } from "../loop.ts";
import { upgradeRolloutLoop } from "../upgrade-rollout/index.ts";
import { upgradeLoop } from "./index.ts";

export const upgradeLoops: Loop[] = [upgradeLoop, upgradeRolloutLoop];
