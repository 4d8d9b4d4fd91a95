import { setMaxListeners } from "node:events";
import { hasStatus } from "../../lib/kube/errors.ts";
import type { Node } from "../../lib/kube/kinds.ts";
import { watch } from "../../lib/kube/watch.ts";
import { sleep, systemClock } from "../../lib/primitives/clock.ts";
import { heartbeat, register, report, reportVersion } from "./node.ts";
import {
  addressNumber,
  awaitExit,
  type Change,
  type KubeletPod,
  KubeletPods,
  nextChange,
  removePod,
  reportPod,
} from "./pods.ts";
import { type NodeHost, nodeFor, silentConditions } from "./registration.ts";
import { persist, type Uplink } from "./requests.ts";

/** All the kubelets of one cluster. They share one watch of pods, so each costs only the renewals of its lease. */
export interface Kubelets {
  boot(host: NodeHost): void;
  /** The kubelet comes back with the host's version, and its pods run on. One that hangs stays silent. */
  restart(host: NodeHost): void;
  /** The host is down, or soon will be. Its Node and its pods stay as they are. */
  silence(providerID: string): void;
  /** As `silence`, and its Node is NotReady by the time that this resolves. */
  hang(providerID: string): Promise<void>;
  stop(): void;
}

interface Kubelet {
  life: AbortController;
  registered: Promise<Node | undefined>;
}

export function startKubelets(uplink: Uplink, bootSeconds: number): Kubelets {
  const kubelets = new Map<string, Kubelet>();
  const lifeByNode = new Map<string, AbortSignal>();
  const pods = new Map<string, KubeletPod>();
  /** The grace period with which each pod is being stopped. A later delete can shorten it. */
  const stopping = new Map<string, number | undefined>();
  const watching = new AbortController();
  let addresses = 0;

  /** If the pod changes meanwhile, the watch starts this again. */
  async function advance(pod: KubeletPod, { state, at }: Change, life: AbortSignal): Promise<void> {
    await sleep(systemClock, Math.max(0, at - Date.now()), life);
    if (pods.get(pod.metadata.uid) !== pod) return;
    const podIP = pod.status.podIP ?? addressNumber(++addresses);
    await persist(uplink, life, () => reportPod(uplink, pod, state, podIP));
  }

  function tend(pod: KubeletPod): void {
    const { uid, deletionTimestamp, deletionGracePeriodSeconds: grace } = pod.metadata;
    const life = lifeByNode.get(pod.spec.nodeName ?? "");
    if (!life || life.aborted) return;
    const change = nextChange(pod);
    if (change) void advance(pod, change, life);
    if (!deletionTimestamp || (stopping.has(uid) && stopping.get(uid) === grace)) return;
    stopping.set(uid, grace);
    void awaitExit(pod, life).then(() => persist(uplink, life, () => removePod(uplink, pods.get(uid) ?? pod)));
  }

  void watch({
    transport: async () => uplink.transport,
    clock: systemClock,
    kind: KubeletPods,
    signal: watching.signal,
    onError: uplink.onError,
    onObject(type, pod) {
      if (type === "DELETED") {
        pods.delete(pod.metadata.uid);
        stopping.delete(pod.metadata.uid);
      } else {
        pods.set(pod.metadata.uid, pod);
        tend(pod);
      }
    },
  });

  async function join(host: NodeHost, life: AbortSignal): Promise<Node | undefined> {
    await sleep(systemClock, bootSeconds * 1000, life);
    const wanted = nodeFor(host, Date.now());
    const node = wanted && (await persist(uplink, life, () => register(uplink, wanted)));
    if (!node) return undefined;

    lifeByNode.set(node.metadata.name, life);
    for (const pod of pods.values()) {
      if (pod.spec.nodeName !== node.metadata.name) continue;
      stopping.delete(pod.metadata.uid);
      tend(pod);
    }
    void heartbeat(uplink, node, life);
    return node;
  }

  function silence(providerID: string): void {
    kubelets.get(providerID)?.life.abort();
    kubelets.delete(providerID);
  }

  return {
    silence,
    boot(host) {
      if (watching.signal.aborted) return;
      silence(host.providerID);
      const life = new AbortController();
      setMaxListeners(0, life.signal);
      kubelets.set(host.providerID, { life, registered: join(host, life.signal) });
    },
    restart({ providerID, kubeletVersion }) {
      const kubelet = kubelets.get(providerID);
      void kubelet?.registered.then(
        (node) =>
          node && persist(uplink, kubelet.life.signal, () => reportVersion(uplink, node.metadata.name, kubeletVersion)),
      );
    },
    async hang(providerID) {
      const kubelet = kubelets.get(providerID);
      kubelet?.life.abort();
      const node = await kubelet?.registered;
      if (!node) return;
      await report(uplink, node.metadata.name, silentConditions(Date.now())).catch((error: unknown) => {
        if (!hasStatus(error, 404)) throw error;
      });
    },
    stop() {
      watching.abort();
      for (const providerID of [...kubelets.keys()]) silence(providerID);
    },
  };
}
