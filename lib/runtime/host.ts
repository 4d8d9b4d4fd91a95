import type { Cluster } from "../api/cluster.ts";
import type { ScopedFreeze } from "../api/records/freezes.ts";
import type { Relist } from "../kube/relist.ts";
import type { KubeTransport } from "../kube/transport.ts";
import type { Clock } from "../primitives/clock.ts";
import type { Log } from "../primitives/log.ts";
import type { FleetStore } from "./store.ts";

export type MetricName =
  "StepErrors" | "ClustersSwept" | "ClustersRegistered" | "RelayWindows" | "TenancyViolations" | "ImagesHalted";

export interface Outgoing {
  /** `core`, `relay` and each provider's name are FIFO queues; `timers`, `warnings`, `changes` and `dead` are not. */
  queue: string;
  body: string;
  group?: string;
  deduplicationId?: string;
  delaySeconds?: number;
}

export interface ClusterAccess {
  transport: KubeTransport;
  /** The endpoint and PEM CA that EKS or the kubeconfig names, before any override of how Drover connects. */
  endpoint: string;
  ca?: string;
  /** Known on EKS only. */
  serviceCIDR?: string;
}

/** Access that is set up wrongly, so that trying again at once cannot help. */
export class AccessError extends Error {
  override readonly name = "AccessError";
}

/** One of Drover's own events, for its users' rules. */
export interface Announcement {
  type:
    | "Machine Interrupted"
    | "Machine Replaced"
    | "Machine Failed"
    | "Rollout Finished"
    | "Rollout Stalled"
    | "Resource Stalled"
    | "Budget Overridden"
    | "Image Halted"
    | "Freeze Started"
    | "Freeze Ended";
  detail: Record<string, unknown>;
}

export type Place = Pick<Cluster, "account" | "region">;

/** What the runtime stands on. `lib/hosting` makes one of AWS services. All that it remembers is a cache. */
export interface Host {
  installation: string;
  sweepSeconds: number;
  /** How long a wave runs an image in health, and how long history is kept. */
  soakMs: number;
  historyMs: number;
  clock: Clock;
  /** Unpredictable, except in the simulation. */
  randomBytes(count: number): Uint8Array;
  log: Log;
  count(metric: MetricName, value: number): void;
  /** Undefined only when the registry says that there is no such cluster. */
  cluster(name: string): Promise<Cluster | undefined>;
  clusters(): Promise<Cluster[]>;
  /** Those of these places' accounts. One that was registered in the last two minutes, beside another, may be missing. */
  clustersOf(places: Place[]): Promise<Cluster[]>;
  /** Its requests reject with an AccessError while the server is not the one that the cluster is pinned to. */
  connect(cluster: Cluster): Promise<ClusterAccess>;
  relist: Relist;
  /** Has the next request check afresh which cluster the server is. */
  reidentify(cluster: Cluster): void;
  /** Pins a cluster to the server that answers now, unless it has a pin. Only the core may. */
  pin(cluster: Cluster): Promise<void>;
  /** Forgets a cluster's credentials, after the API server has refused them. */
  disconnect(cluster: Cluster): void;
  providerSecret(cluster: Cluster, provider: string): Promise<string | undefined>;
  /** Rejects unless every message was accepted. */
  send(messages: Outgoing[]): Promise<void>;
  /** Deletes messages of a batch that is still running, which frees their FIFO groups. Best effort. */
  acknowledge(queue: string, receiptHandles: string[]): Promise<void>;
  /** Resolves to whether all were published. It never rejects. */
  announce(announcements: Announcement[]): Promise<boolean>;
  store: FleetStore;
  /** As they were a few seconds ago at most, or with `afresh` as they are. */
  freezes(options?: { afresh?: boolean }): Promise<ScopedFreeze[]>;
}
