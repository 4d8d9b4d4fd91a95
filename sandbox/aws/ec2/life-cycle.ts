import { type Cloud, enrol } from "../cloud.ts";
import type { Instance, InstanceChange, InstanceState } from "../instance.ts";
import type { Ec2Controls, SimulatedAws } from "../types.ts";
import type { Region, Subnet, Tracked } from "./region.ts";

type Cause = NonNullable<Instance["ended"]>["by"];

export type Blueprint = Pick<
  Instance,
  | "image"
  | "kubeletVersion"
  | "type"
  | "capacityType"
  | "tags"
  | "userData"
  | "settings"
  | "fleetId"
  | "clientToken"
  | "hardware"
  | "reservation"
>;

export interface LifeCycle extends Pick<Ec2Controls, "onInstance"> {
  all: ReadonlyMap<string, Tracked>;
  launch(region: Region, subnet: Subnet, blueprint: Blueprint): Instance;
  /** Each of these does nothing to an instance that is past it. */
  start(tracked: Tracked): void;
  stop(tracked: Tracked, by: Cause): void;
  terminate(tracked: Tracked, by: Cause): void;
  /** The state that reads show now: undefined before they have caught up, and an hour after the end. */
  seenState(tracked: Tracked): InstanceState | undefined;
  /** The launch time that reads show now: each start moves it. */
  seenLaunchTime(tracked: Tracked): number;
  /** An event of EC2's about one instance. */
  announce(instance: Instance, detailType: string, detail: Record<string, unknown>, time?: string): void;
}

export const stateCodes: Record<InstanceState, number> = {
  pending: 0,
  running: 16,
  "shutting-down": 32,
  terminated: 48,
  stopping: 64,
  stopped: 80,
};

const changes: Partial<Record<InstanceState, InstanceChange>> = {
  running: "started",
  stopping: "stopped",
  "shutting-down": "terminated",
};
const successors: Partial<Record<InstanceState, InstanceState>> = {
  pending: "running",
  stopping: "stopped",
  "shutting-down": "terminated",
};
const describeLagMs = 10_000;
const listedAfterTerminationMs = 3_600_000;

export const isUp = ({ state }: Instance): boolean => state === "pending" || state === "running";
export const isGone = ({ state }: Instance): boolean => state === "shutting-down" || state === "terminated";

export function createLifeCycle(cloud: Cloud, emit: SimulatedAws["emit"]): LifeCycle {
  const { clock, behaviour } = cloud;
  const [ids, lags] = [cloud.random("instance ids"), cloud.random("read lag")];
  const all = new Map<string, Tracked>();
  const restarts = new Map<Tracked, { at: number; visibleAt: number }[]>();
  const listeners = new Set<(change: InstanceChange, instance: Instance) => void>();

  const announce: LifeCycle["announce"] = (instance, detailType, detail, time) => {
    const resources = [`arn:aws:ec2:${instance.region}:${instance.account}:instance/${instance.id}`];
    const event = { source: "aws.ec2", "detail-type": detailType, resources, ...(time && { time }) };
    emit({ ...event, detail: { "instance-id": instance.id, ...detail } }, instance);
  };

  function enter(tracked: Tracked, state: InstanceState): void {
    const { instance, history } = tracked;
    tracked.cancelTransition?.();
    instance.state = state;
    const visibleAt = Math.max(history.at(-1)?.visibleAt ?? 0, clock.now() + lags.next() * behaviour.readLagMs);
    const change = history.push({ state, visibleAt }) === 1 ? "launched" : changes[state];
    if (state === "pending" && history.length > 1) {
      restarts.set(tracked, [...(restarts.get(tracked) ?? []), { at: clock.now(), visibleAt }]);
    }
    if (state === "terminated") {
      tracked.terminatedAt = clock.now();
      tracked.subnet.freedHosts.push(tracked.host);
    }
    announce(instance, "EC2 Instance State-change Notification", { state });
    if (change) for (const listener of listeners) listener(change, instance);

    const next = successors[state];
    // A listener may have moved the instance on already.
    if (!next || instance.state !== state) return;
    const ms = state === "pending" ? behaviour.pendingMs : behaviour.shutdownMs;
    if (ms > 0) tracked.cancelTransition = clock.after(ms, () => enter(tracked, next));
    else enter(tracked, next);
  }

  function end(tracked: Tracked, state: InstanceState, by: Cause): void {
    tracked.instance.ended = { at: clock.now(), by };
    enter(tracked, state);
  }

  return {
    all,
    announce,
    onInstance: (listener) => enrol(listeners, listener),
    launch(region, subnet, blueprint) {
      const id = `i-0${ids.hex(16)}`;
      const host = (behaviour.reusesAddresses ? subnet.freedHosts.pop() : undefined) ?? subnet.nextHost++;
      const privateIp = `10.${subnet.index}.${host >> 8}.${host & 255}`;
      const domain = region.region === "us-east-1" ? "ec2.internal" : `${region.region}.compute.internal`;
      const instance: Instance = {
        ...blueprint,
        id,
        account: region.account,
        region: region.region,
        providerID: `aws:///${subnet.zone}/${id}`,
        state: "pending",
        zone: subnet.zone,
        subnetId: subnet.id,
        launchedAt: clock.now(),
        tags: { ...blueprint.tags },
        cluster: blueprint.tags["drover.io/cluster"],
        privateIp,
        privateDnsName: `ip-${privateIp.replaceAll(".", "-")}.${domain}`,
        spotRequestId: blueprint.capacityType === "Spot" ? `sir-${ids.hex(8)}` : undefined,
        sourceDestCheck: true,
      };
      const tracked: Tracked = { instance, subnet, host, history: [] };
      all.set(id, tracked);
      region.instances.set(id, tracked);
      enter(tracked, "pending");
      return instance;
    },
    start(tracked) {
      if (tracked.instance.state !== "stopped") return;
      tracked.instance.ended = undefined;
      enter(tracked, "pending");
    },
    stop(tracked, by) {
      if (isUp(tracked.instance)) end(tracked, "stopping", by);
    },
    terminate(tracked, by) {
      if (!isGone(tracked.instance)) end(tracked, "shutting-down", by);
    },
    seenLaunchTime: (tracked) =>
      restarts.get(tracked)?.findLast(({ visibleAt }) => visibleAt <= clock.now())?.at ?? tracked.instance.launchedAt,
    seenState({ instance, history, terminatedAt = Infinity }) {
      const now = clock.now();
      if (cloud.faults.has("describe-lag") && now < instance.launchedAt + describeLagMs) return undefined;
      if (now >= terminatedAt + listedAfterTerminationMs) return undefined;
      return history.findLast(({ visibleAt }) => visibleAt <= now)?.state;
    },
  };
}
