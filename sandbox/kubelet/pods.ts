import * as z from "zod";
import { type Kind, objectMeta } from "../../lib/api/common.ts";
import { hasStatus } from "../../lib/kube/errors.ts";
import { Pods } from "../../lib/kube/kinds.ts";
import { objectPath } from "../../lib/kube/paths.ts";
import { timeOf } from "../../lib/model/objects.ts";
import { iso, sleep, systemClock } from "../../lib/primitives/clock.ts";
import { send, type Uplink } from "./requests.ts";

/** How long a container takes to exit after SIGTERM. */
const EXIT_SECONDS = 0.5;
/** Six digits stay within what a timer can wait. */
const SLEEP = /^(?:\S*sh -c )?\S*sleep (\d{1,6})$/;

const container = z.object({
  name: z.string(),
  image: z.string().default(""),
  command: z.array(z.string()).default([]),
  args: z.array(z.string()).default([]),
  readinessProbe: z.object({ initialDelaySeconds: z.number().optional() }).optional(),
  lifecycle: z
    .object({ preStop: z.object({ sleep: z.object({ seconds: z.number() }).optional() }).optional() })
    .optional(),
});

const pod = z.object({
  metadata: objectMeta,
  spec: z.object({
    nodeName: z.string().optional(),
    restartPolicy: z.string().default("Always"),
    containers: z.array(container),
  }),
  status: z
    .object({
      phase: z.string().optional(),
      startTime: z.string().optional(),
      podIP: z.string().optional(),
      conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]),
    })
    .prefault({}),
});
export type KubeletPod = z.infer<typeof pod>;
export const KubeletPods: Kind<KubeletPod> = { ...Pods, schema: pod };

export interface Change {
  state: "Starting" | "Ready" | "Finished";
  /** Epoch milliseconds. */
  at: number;
}

/**
 * No container runs. A pod is Ready after its readiness probes' initial delay. One that is not restarted finishes if
 * all that its containers run is `sleep N`.
 */
export function nextChange({ metadata, spec, status }: KubeletPod): Change | undefined {
  if (metadata.deletionTimestamp || hasFinished(status.phase)) return undefined;
  const delay = Math.max(...spec.containers.map(({ readinessProbe }) => readinessProbe?.initialDelaySeconds ?? 0));
  if (!status.startTime) return { state: delay > 0 ? "Starting" : "Ready", at: 0 };

  const after = (seconds: number): number => timeOf(status.startTime) + seconds * 1000;
  const isReady = status.conditions.some((condition) => condition.type === "Ready" && condition.status === "True");
  if (!isReady) return { state: "Ready", at: after(delay) };
  const sleeps = spec.containers.map(({ command, args }) => Number(SLEEP.exec([...command, ...args].join(" "))?.[1]));
  if (spec.restartPolicy === "Always" || sleeps.some(Number.isNaN)) return undefined;
  return { state: "Finished", at: after(Math.max(...sleeps)) };
}

const hasFinished = (phase: string | undefined): boolean => phase === "Succeeded" || phase === "Failed";

const pathOf = ({ metadata }: KubeletPod): string => objectPath(Pods, metadata.namespace, metadata.name);

/** From the range that EKS clusters commonly give their pods. An EndpointSlice lists only pods that have one. */
export const addressNumber = (n: number): string => `100.${64 + ((n >> 16) % 64)}.${(n >> 8) % 256}.${n % 256}`;

export function reportPod(uplink: Uplink, pod: KubeletPod, state: Change["state"], podIP: string): Promise<void> {
  const status = { ...statusOf(pod, state), podIP, podIPs: [{ ip: podIP }] };
  const body = { metadata: { resourceVersion: pod.metadata.resourceVersion }, status };
  return unlessChanged(send(uplink, "PATCH", `${pathOf(pod)}/status`, body));
}

/** A pod stops when its `preStop` sleep is over and its containers have exited, or when its grace period ends. */
export function awaitExit(pod: KubeletPod, signal: AbortSignal): Promise<void> {
  const sleeps = pod.spec.containers.map(({ lifecycle }) => lifecycle?.preStop?.sleep?.seconds ?? 0);
  const seconds = Math.min(Math.max(...sleeps) + EXIT_SECONDS, pod.metadata.deletionGracePeriodSeconds ?? 0);
  return sleep(systemClock, seconds * 1000, signal);
}

export async function removePod(uplink: Uplink, pod: KubeletPod): Promise<void> {
  const { uid } = pod.metadata;
  if (!hasFinished(pod.status.phase)) {
    const body = { metadata: { uid }, status: statusOf(pod, "Finished") };
    await unlessChanged(send(uplink, "PATCH", `${pathOf(pod)}/status`, body));
  }
  await unlessChanged(send(uplink, "DELETE", pathOf(pod), { gracePeriodSeconds: 0, preconditions: { uid } }));
}

/** The pod was changed, or another has taken its name. The watch brings whichever it is. */
async function unlessChanged(request: Promise<unknown>): Promise<void> {
  await request.catch((error: unknown) => {
    const isAnother = hasStatus(error, 422) && error.explanation.includes("metadata.uid");
    if (!hasStatus(error, 409) && !isAnother) throw error;
  });
}

function statusOf(pod: KubeletPod, state: Change["state"]): object {
  const now = iso(Date.now());
  const { startTime = now } = pod.status;
  const [running, ready] = [state !== "Finished", state === "Ready"];
  const condition = (type: string, holds: boolean): object => ({
    type,
    status: holds ? "True" : "False",
    lastTransitionTime: now,
  });
  return {
    phase: running ? "Running" : "Succeeded",
    startTime,
    conditions: [condition("Initialized", true), condition("ContainersReady", ready), condition("Ready", ready)],
    containerStatuses: pod.spec.containers.map(({ name, image }) => ({
      name,
      image,
      imageID: "",
      ready,
      started: running,
      restartCount: 0,
      state: running ? { running: { startedAt: startTime } } : { terminated: { exitCode: 0, finishedAt: now } },
    })),
  };
}
