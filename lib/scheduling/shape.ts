import type { Resources } from "../api/offerings.ts";
import type { Requirement, Toleration } from "../kube/scheduling.ts";
import type { Labels } from "./types.ts";

export interface PodShape {
  hash: string;
  namespace: string;
  labels: Labels;
  requests: Resources;
  tolerations: Toleration[];
  nodeAffinity: Requirement[][];
}
