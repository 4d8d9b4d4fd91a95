import type { Loop } from "../loop.ts";

export const controlPlaneLoops: Loop[] = [];
