import type { Loop } from "../loop.ts";

export const upgradeLoops: Loop[] = [];
