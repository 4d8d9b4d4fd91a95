import { readFileSync } from "node:fs";
import * as z from "zod";
import { readKubeconfig } from "../../../lib/hosting/kubeconfig.ts";
import { httpsTransport } from "../../../lib/kube/https.ts";
import { builtIn } from "../../../lib/kube/kinds.ts";
import { watch } from "../../../lib/kube/watch.ts";
import { systemClock } from "../../../lib/primitives/clock.ts";

const KINDS = {
  nodes: builtIn("v1", "Node", "cluster", z.any()),
  pods: builtIn("v1", "Pod", "namespaced", z.any()),
  slices: builtIn("discovery.k8s.io/v1", "EndpointSlice", "namespaced", z.any()),
};

/** Watches the Nodes, and the pods and EndpointSlices of `default`. Unlike polling, that misses no state. */
export async function recordHistory(kubeconfig) {
  const { bearer, ...connection } = readKubeconfig(readFileSync(kubeconfig, "utf8"), kubeconfig);
  const transport = httpsTransport({ ...connection, token: async () => bearer });
  const watching = new AbortController();
  const changes = [];
  const follow = (key) =>
    new Promise((onListed, onError) => {
      void watch({
        transport: async () => transport,
        clock: systemClock,
        kind: KINDS[key],
        namespace: "default",
        signal: watching.signal,
        onObject: (type, object) => changes.push({ key, type, object }),
        onListed,
        onError,
      });
    });
  await Promise.all(Object.keys(KINDS).map(follow));
  const listed = changes.length;

  return {
    /** Every state since the start, as `{ nodes, pods, slices }`. One etcd numbers the changes of all kinds. */
    states() {
      const live = new Map();
      const ordered = changes.toSorted((a, b) => a.object.metadata.resourceVersion - b.object.metadata.resourceVersion);
      const all = (wanted) => [...live.values()].filter(({ key }) => key === wanted).map(({ object }) => object);
      return ordered
        .map((change) => {
          if (change.type === "DELETED") live.delete(change.object.metadata.uid);
          else live.set(change.object.metadata.uid, change);
          return Object.fromEntries(Object.keys(KINDS).map((key) => [key, all(key)]));
        })
        .slice(listed - 1);
    },
    stop() {
      watching.abort();
      transport.close();
    },
  };
}
