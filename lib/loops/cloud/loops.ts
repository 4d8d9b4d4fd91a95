import type { Loop } from "../loop.ts";
import { lifecycleLoop } from "./lifecycle.ts";
import { cloudNodeLoop } from "./node.ts";
import { routeLoop } from "./route/index.ts";
import { serviceLoop } from "./service/index.ts";
import { volumeLoop } from "./volume/index.ts";

/** What a cloud-controller-manager does. Each serves every Node of its driver's cloud, and needs no Machine. */
export const cloudLoops: Loop[] = [cloudNodeLoop, lifecycleLoop, routeLoop, serviceLoop, volumeLoop];
