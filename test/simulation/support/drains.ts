import { resourceOf } from "../../../sandbox/kube/resources.ts";
import { conditionOf, simulateWorkers } from "./index.ts";

/** The Events of a kind of object, as `name type reason`, and their messages. */
export function eventsOn(cluster, kind, reasons = /./) {
  return cluster.api.store
    .list(resourceOf("Event"))
    .filter(({ involvedObject, reason }) => involvedObject.kind === kind && reasons.test(reason))
    .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion)
    .map(({ involvedObject, type, reason, message }) => ({ is: `${involvedObject.name} ${type} ${reason}`, message }));
}

export const podEvents = (cluster) => eventsOn(cluster, "Pod").map(({ is }) => is);

/** Workers that run one Deployment, and the Machine under its first pod. `ready` has its fewest and most ready pods. */
export async function simulateApp(options = {}, { machines = 2, spec, ...more } = {}) {
  const deployment = { replicas: machines, template: { spec } };
  const { sim, cluster } = await simulateWorkers({ bootSeconds: 10, deployment, ...more });
  const web = cluster.runWorkload({ replicas: 1, deployment: true, graceSeconds: 5, ...options });
  await sim.run("5s");
  const ready = { least: web.running().length, most: 0 };
  cluster.api.store.onChange(() => {
    ready.least = Math.min(ready.least, web.running().length);
    ready.most = Math.max(ready.most, web.running().length);
  });
  const host = cluster.machines.list().find(({ status }) => status.nodeRef.name === web.running()[0].spec.nodeName);
  const { name } = host.metadata;
  return {
    ...{ sim, cluster, web, ready, host, name },
    waiting: () => conditionOf(cluster.machines.get(name), "Terminating"),
    gone: (limit) => sim.until(() => !cluster.machines.get(name), limit),
    surged: () => sim.until(() => cluster.pods.get("web-1").metadata.labels["drover.io/surged"], "30s"),
  };
}
