import type { Kube } from "../../lib/kube/client.ts";
import type { ControlPlane } from "../control-plane/index.ts";
import type { Kubelets } from "../kubelet/index.ts";
import type { Cloud } from "./cloud.ts";
import type { Order } from "./orders.ts";

/** What a command needs to work on a sandbox. Paths are absolute. */
export interface Whereabouts {
  config: string;
  kubeconfigs: string[];
  /** An emulator's. Without one, calls go through the sandbox. */
  awsEndpoint?: string;
}

export interface SandboxCluster {
  name: string;
  plane: ControlPlane;
  kubelets: Kubelets;
  /** An admin's client of the namespace that holds its Drover resources, which may be in a hub. */
  resources: Kube;
}

export interface Sandbox {
  clusters: SandboxCluster[];
  cloud: Cloud;
  kubectl: string;
  logFile: string;
  whereabouts: Whereabouts;
  obey(order: Order): Promise<unknown>;
  /** Resolves, with what happened, if a control plane dies. */
  failed: Promise<string>;
  stop(): Promise<void>;
}
