import { type Node, Nodes, type Pod, Pods } from "../../lib/kube/kinds.ts";
import type { ApiServer } from "../kube/index.ts";
import { timestampAt } from "../kube/objects.ts";
import type { Change } from "../kube/store.ts";
import { isReady, type Kubelets } from "./nodes.ts";
import { tolerationOf } from "./scheduler.ts";

const START_MS = 2000;
/** The default toleration of an unreachable node, and how long the pod collector waits on a Node that is gone. */
const TOLERATION_MS = 300_000;
const QUARANTINE_MS = 40_000;
const TOLERATED_BY_DEFAULT = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

export interface PodEnd {
  pod: string;
  node: string;
  /** How it was asked to leave. `killed`: nobody had asked when its host went down. */
  how: "evicted" | "deleted" | "killed";
  /** Who asked: `drover`, `user`, or one of Kubernetes' controllers. */
  by: string | undefined;
  askedAt: number | undefined;
  at: number;
  /** It had its whole terminationGracePeriodSeconds between being asked and being stopped. */
  hadGrace: boolean;
}

/** Starts and stops the pods that are bound to Nodes. Each pod uses all of its grace period. Returns how they ended. */
export function runPods(api: ApiServer, kubelets: Kubelets): PodEnd[] {
  const { clock } = api.store;
  const nodes = api.collection(Nodes);
  const everywhere = api.collection(Pods);
  const ends: PodEnd[] = [];
  const asked = new Map<string, Change>();
  const ended = new Set<string>();

  const homeOf = (pod: Pod) => api.collection(Pods, pod.metadata.namespace);
  const podsOn = (nodeName: string): Pod[] => everywhere.list().filter(({ spec }) => spec.nodeName === nodeName);
  function later(pod: Pod, ms: number, action: (current: Pod) => void): void {
    clock.after(ms, () => {
      const current = homeOf(pod).get(pod.metadata.name);
      if (current?.metadata.uid === pod.metadata.uid) action(current);
    });
  }
  function setReady(pod: Pod, status: "True" | "False"): void {
    const before = pod.status.conditions?.find((each) => each.type === "Ready" && each.status === status);
    const ready = before ?? { type: "Ready", status, lastTransitionTime: timestampAt(clock.now()) };
    homeOf(pod).patchStatus(pod.metadata.name, { phase: "Running", conditions: [ready] }, "kubelet");
  }

  function recordEnd({ metadata, spec, status }: Pod): void {
    if (ended.has(metadata.uid) || status.phase !== "Running") return;
    ended.add(metadata.uid);
    const request = asked.get(metadata.uid);
    ends.push({
      pod: metadata.name,
      node: spec.nodeName ?? "",
      how: request ? (request.verb === "evict" ? "evicted" : "deleted") : "killed",
      by: request?.by,
      askedAt: request?.at,
      at: clock.now(),
      hadGrace: request !== undefined && clock.now() - request.at >= spec.terminationGracePeriodSeconds * 1000,
    });
  }

  function sync(pod: Pod): void {
    if (!kubelets.isAlive(pod.spec.nodeName ?? "")) return;
    if (pod.metadata.deletionTimestamp) homeOf(pod).delete(pod.metadata.name, { gracePeriodSeconds: 0 }, "kubelet");
    else if (pod.status.phase === "Pending" || pod.status.phase === "Running") setReady(pod, "True");
  }

  function onPod(change: Change): void {
    const pod = everywhere.read(change.object);
    const { uid, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    if (change.type === "ADDED" && deletionTimestamp) {
      // It was restored in the middle of its grace period.
      const endsAt = Date.parse(deletionTimestamp);
      asked.set(uid, { ...change, at: endsAt - (deletionGracePeriodSeconds ?? 0) * 1000 });
      later(pod, endsAt - clock.now(), sync);
    }
    const isRequest = change.verb === "delete" || change.verb === "evict";
    if (isRequest && !asked.has(uid)) asked.set(uid, change);
    if (change.type === "DELETED") recordEnd(pod);
    else if (isRequest) later(pod, (deletionGracePeriodSeconds ?? 0) * 1000, sync);
    else if (pod.spec.nodeName && !(change.previous && everywhere.read(change.previous).spec.nodeName)) {
      later(pod, START_MS, (current) => current.metadata.deletionTimestamp || sync(current));
    }
  }

  /** A new NoExecute taint deletes the pods that do not tolerate it, whatever their budgets say. */
  function onTaints(node: Node, previous: Node | undefined): void {
    const { name } = node.metadata;
    for (const taint of node.spec.taints ?? []) {
      const isOn = (each: Node | undefined): boolean =>
        each?.spec.taints?.some(
          ({ key, value, effect }) => key === taint.key && value === taint.value && effect === taint.effect,
        ) ?? false;
      if (taint.effect !== "NoExecute" || TOLERATED_BY_DEFAULT.includes(taint.key) || isOn(previous)) continue;
      for (const pod of podsOn(name)) {
        const seconds = (tolerationOf(pod.spec, taint) ?? { tolerationSeconds: 0 }).tolerationSeconds;
        if (seconds === undefined) continue;
        later(pod, seconds * 1000, ({ metadata }) => {
          if (isOn(nodes.get(name)) && !metadata.deletionTimestamp)
            homeOf(pod).delete(metadata.name, {}, "taint-controller");
        });
      }
    }
  }

  function onNode(node: Node, previous: Node | undefined, isGone: boolean): void {
    const { name } = node.metadata;
    if (!isGone) onTaints(node, previous);
    if (!isGone && (isReady(node) || !isReady(previous))) return;
    for (const pod of podsOn(name)) {
      if (isGone) {
        later(pod, QUARANTINE_MS, () => {
          if (!nodes.get(name)) homeOf(pod).delete(pod.metadata.name, { gracePeriodSeconds: 0 }, "pod-collector");
        });
        continue;
      }
      later(pod, 0, (current) => current.status.phase === "Running" && setReady(current, "False"));
      later(pod, TOLERATION_MS, () => {
        if (!isReady(nodes.get(name))) homeOf(pod).delete(pod.metadata.name, {}, "taint-controller");
      });
    }
  }

  api.store.onChange((change) => {
    const { resource, object, previous, type } = change;
    if (resource.kind === "Pod") onPod(change);
    if (resource.kind === "Node") onNode(nodes.read(object), previous && nodes.read(previous), type === "DELETED");
  });
  kubelets.onHost((event, nodeName) => {
    for (const pod of podsOn(nodeName)) {
      if (event === "down") recordEnd(pod);
      else later(pod, (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000, sync);
    }
  });
  return ends;
}
