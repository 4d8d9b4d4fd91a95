import { etcdLoop } from "../etcd/index.ts";
import type { Loop } from "../loop.ts";
import { controlPlaneLoop } from "./index.ts";

export const controlPlaneLoops: Loop[] = [controlPlaneLoop, etcdLoop];
