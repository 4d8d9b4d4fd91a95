import { fieldAt } from "../../../kube/objects.ts";
import { DEPLOYMENTS } from "../../../kube/resources.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import type { Topic } from "../topic.ts";
import { podScenarios } from "./scenarios.ts";

/** What pod surge has left behind, told by the pods' owners as well as by Drover's own marks. */
function* strays({ api, pods, nodes }: SimulatedCluster): Generator<string> {
  const apps = api.store.list(DEPLOYMENTS).map((deployment) => fieldAt(deployment, "spec.selector.matchLabels.app"));
  for (const { metadata } of pods.list()) {
    const isMarked = "drover.io/surged" in { ...metadata.labels, ...metadata.annotations };
    const isOfSet = metadata.ownerReferences?.some(({ kind, controller }) => controller && kind === "ReplicaSet");
    if (isMarked || (apps.includes(metadata.labels?.app) && !isOfSet))
      yield `the pod ${metadata.name} has outlived its surge`;
  }
  for (const { metadata } of nodes.list()) {
    if (metadata.annotations?.["drover.io/drain-renewed-at"]) yield `the Node ${metadata.name} is marked as draining`;
  }
}

export const pods: Topic = { scenarios: podScenarios, leaks: strays };
