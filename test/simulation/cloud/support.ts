import * as z from "zod";
import { objectMeta } from "../../../lib/api/common.ts";
import { Events } from "../../../lib/kube/kinds.ts";
import { deploymentFor } from "../../../sandbox/simulation/installation.ts";
import { CLOUD_LOOPS } from "../../../sandbox/simulation/topics/cloud/site.ts";
import { withCloud } from "../../../sandbox/simulation/topics/cloud/sites.ts";
import { home, simulate } from "../support/index.ts";

export * from "../../../sandbox/simulation/topics/cloud/site.ts";

const WholeEvents = { ...Events, schema: z.looseObject({ metadata: objectMeta }) };

/** A settled cluster with these loops, and with hosts that Drover did not launch. */
export async function simulateCloud({ loops = CLOUD_LOOPS, hosts = 1, ...options } = {}) {
  const clusters = [{ name: "demo", loops }];
  const { sim, cluster } = await simulate({ clusters, bootSeconds: 3, ...options });
  const site = withCloud(cluster, loops);
  await sim.until(() => sim.logs.some(({ message }) => message === "watching"));
  for (let i = 0; i < hosts; i++) site.addHost();
  await sim.converge();
  return {
    sim,
    cluster,
    site,
    host: site.hosts[0],
    /** The messages of the Events about Nodes and Services. */
    told: (reason) =>
      cluster.api
        .collection(WholeEvents, "default")
        .list()
        .flatMap((event) => (event.reason === reason ? event.message : [])),
    /** What editing drover.yaml and deploying it does. */
    reconfigure(changes) {
      const { name, value } = deploymentFor(clusters).parameters[0];
      sim.aws.putParameter(home, name, JSON.stringify({ ...JSON.parse(value), ...changes }));
      sim.world.recycle();
    },
  };
}

/** A Node that no simulated kubelet looks after. */
export function addNode(cluster, name, spec, ready = "True") {
  const lastTransitionTime = new Date(cluster.api.store.clock.now()).toISOString();
  const status = { conditions: [{ type: "Ready", status: ready, lastTransitionTime }] };
  return cluster.nodes.create({ metadata: { name }, spec, status });
}

export const cloudWrites = (sim) =>
  sim.calls.filter(({ write, label }) => write && /^(ec2|elasticloadbalancing):/.test(label)).map(({ label }) => label);
