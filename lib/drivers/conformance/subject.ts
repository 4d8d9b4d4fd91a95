import type { Cluster } from "../../api/cluster.ts";
import type { DriverContext } from "../context.ts";
import type { ProviderDriver, ResolveRequest } from "../contract.ts";

type Awaitable<T> = T | Promise<T>;

/** Makes the cloud misbehave, and returns what ends that. */
export type Fault = () => Awaitable<() => unknown>;

/** A driver, and the cloud or the fake of one that it is checked against. */
export interface Subject<Spec = unknown> {
  /** Called again for every call, as if each met a cold start: what a driver keeps in memory, it loses. */
  driver(): ProviderDriver<Spec>;
  /** As a class would have it. The first cluster must be able to have two machines of it at once. */
  providerSpec: Record<string, unknown>;
  /** For a providerSpec that depends on them: the class's `bootstrap.type`, and a version such as `v1.34.1`. */
  bootstrapType?: ResolveRequest<Spec>["bootstrapType"];
  kubernetesVersion?: string;
  /** Well formed, and of no instance. */
  unknownProviderID: string;
  /** Laid over each call's context: the `config`, the `secret`, a `now` that goes with `wait`. */
  context?: Partial<Pick<DriverContext, "config" | "secret" | "now" | "log">>;
  /** Laid over both clusters' registry entries: the account and region, for a driver that reads them. */
  cluster?: Partial<Omit<Cluster, "name">>;
  /** Lets time pass. Default: sleeps. */
  wait?(ms: number): Promise<unknown>;
  /** A check that needs a fault which is not here is skipped. */
  faults?: {
    /** No instance can be had. */
    noCapacity?: Fault;
    /** The credentials may do nothing. */
    denied?: Fault;
    /** Every request is turned away as too many. */
    throttled?: Fault;
    /** No request is answered. */
    unreachable?: Fault;
    /** Each write takes effect, and its reply is lost. */
    lostReplies?: Fault;
  };
}

/** Called once for each check. */
export type SetUp<Spec = unknown> = () => Awaitable<Subject<Spec>>;

/** Whom the suite acts for. It deletes every machine that it finds of these, so no real installation may share a name. */
export const CONFORMANCE = {
  installation: "conformance",
  otherInstallation: "conformance-other",
  clusters: ["conformance-a", "conformance-b"],
} as const;
