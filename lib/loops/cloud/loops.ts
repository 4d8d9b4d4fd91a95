import type { Loop } from "../loop.ts";

export const cloudLoops: Loop[] = [];
