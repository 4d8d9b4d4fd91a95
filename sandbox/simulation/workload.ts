import { Nodes, type Pod, Pods, podSpec } from "../../lib/kube/kinds.ts";
import type { ApiServer } from "../kube/index.ts";
import { type Fields, merged } from "../kube/objects.ts";
import { createReplicaSet } from "./replica-set.ts";
import { scheduler } from "./scheduler.ts";

const NAMESPACE = "default";
const REACTION_MS = 250;

export interface WorkloadOptions {
  /** Default `web`. It names the pods, their label `app`, the budget and the Deployment. */
  name?: string;
  replicas: number;
  /** With one of these, a PodDisruptionBudget covers the pods. Bare pods can leave only under a whole minAvailable. */
  minAvailable?: number | string;
  maxUnavailable?: number | string;
  /** The pods belong to a Deployment. Fields are merged into its spec. */
  deployment?: boolean | Fields;
  /** As a required anti-affinity. */
  onePerNode?: boolean;
  /** Default 30. */
  graceSeconds?: number;
  /** Merged into each pod. */
  pod?: Fields;
}

export interface Workload {
  /** Those that are running and not on their way out. */
  running(): Pod[];
  replicas(): number;
  /** Raises or lowers the number that are kept. It deletes no bare pod. */
  scale(replicas: number): void;
  setMinAvailable(minAvailable: number): void;
  /** As a ResourceQuota: no pod is created while it has this many. */
  setQuota(pods: number): void;
}

/** Keeps a number of pods on the Nodes. A bare pod is made once a Node takes it, and a Deployment's may wait for one. */
export function runWorkload(api: ApiServer, options: WorkloadOptions): Workload {
  const { name = "web", graceSeconds = 30, deployment, minAvailable, maxUnavailable } = options;
  const nodes = api.collection(Nodes);
  const pods = api.collection(Pods, NAMESPACE);
  let { replicas } = options;
  let quota = Number.POSITIVE_INFINITY;
  let made = 0;
  let isDue = false;
  const set = deployment
    ? createReplicaSet(api, name, { ...(deployment !== true && deployment), replicas })
    : undefined;
  const template = merged(
    {
      metadata: set?.podMetadata ?? { labels: { app: name } },
      spec: { terminationGracePeriodSeconds: graceSeconds, containers: [{ name, image: name }] },
    },
    options.pod ?? {},
  );
  const spec = podSpec.parse(template.spec);

  const all = (): Pod[] => pods.list().filter(({ metadata }) => metadata.labels?.app === name);
  const staying = (): Pod[] => all().filter(({ metadata }) => !metadata.deletionTimestamp);

  function fill(): void {
    isDue = false;
    const lacking = set ? set.sync() : replicas - staying().length;
    const unplaced = set ? staying().filter(({ spec }) => !spec.nodeName) : [];
    if (lacking <= 0 && unplaced.length === 0) return;
    const nextNode = scheduler(nodes.list(), spec, options.onePerNode ? all() : staying(), options.onePerNode);
    for (const { metadata } of unplaced) pods.patch(metadata.name, { spec: { nodeName: nextNode() } }, "scheduler");
    for (let count = Math.min(lacking, quota - all().length); count > 0; count--) {
      const nodeName = nextNode();
      if (!nodeName && !set) return;
      do made++;
      while (pods.get(`${name}-${made}`));
      pods.create(merged({ metadata: { name: `${name}-${made}` }, spec: { nodeName } }, template), "workload");
    }
  }

  function wake(): void {
    if (!isDue) api.store.clock.after(REACTION_MS, fill);
    isDue = true;
  }

  function setBudget(limit: Fields): void {
    const spec = { ...limit, selector: { matchLabels: { app: name } } };
    api.apply({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name }, spec }, NAMESPACE);
  }

  if ((minAvailable ?? maxUnavailable) !== undefined) setBudget({ minAvailable, maxUnavailable });
  api.store.onChange(({ resource }) => {
    if (["Node", "Pod", "Deployment"].includes(resource.kind)) wake();
  });
  wake();

  return {
    running: () => staying().filter(({ status }) => status.phase === "Running"),
    replicas: () => replicas,
    scale(count) {
      replicas = count;
      set?.scale(count);
      wake();
    },
    setMinAvailable: (minAvailable) => setBudget({ minAvailable }),
    setQuota(count) {
      quota = count;
      wake();
    },
  };
}
