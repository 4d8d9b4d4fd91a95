import { setTimeout as delay } from "node:timers/promises";
import { Machines } from "../../lib/api/machine.ts";
import { MachinePools } from "../../lib/api/machine-pool.ts";
import { Nodes, Pods } from "../../lib/kube/kinds.ts";
import { applyObjects } from "../control-plane/kubectl.ts";
import type { Sandbox } from "../live/types.ts";
import { EXAMPLE, REQUESTS, type Stage } from "./tell.ts";

export function realStage({ clusters: [cluster], cloud, obey }: Sandbox): Stage {
  if (!cluster) throw new Error("the story needs a cluster");
  const { plane, resources } = cluster;
  return {
    now: () => performance.now(),
    wait: delay,
    async look() {
      const [{ instances }, pools, machines, nodes, pods] = await Promise.all([
        cloud.state(),
        resources.list(MachinePools),
        resources.list(Machines),
        resources.list(Nodes),
        resources.in("default").list(Pods),
      ]);
      return { instances, pools, machines, nodes, pods };
    },
    applyExample: () => plane.kubectl(["apply", "-f", EXAMPLE]),
    runPods: (replicas, minAvailable) => applyObjects(plane.kubectl, webApp(replicas, minAvailable)),
    interrupt: (machine) => obey({ action: "interrupt", machines: [machine] }),
  };
}

function webApp(replicas: number, minAvailable: number): object[] {
  const metadata = { name: "web", namespace: "default" };
  const labels = { app: "web" };
  const selector = { matchLabels: labels };
  const template = {
    metadata: { labels },
    spec: { containers: [{ name: "web", image: "web", resources: { requests: REQUESTS } }] },
  };
  return [
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas, selector, template } },
    { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: { minAvailable, selector } },
  ];
}
