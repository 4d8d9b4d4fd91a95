import { resourceOf } from "../../../sandbox/kube/resources.ts";
import { machinePool } from "../../../sandbox/simulation/manifests.ts";
import { machineClass, simulate } from "../support/index.ts";

export { machinePool };

export const SIZES = ["c6i.large", "m6i.large", "r6i.large", "c6i.xlarge", "m6i.xlarge", "c6i.4xlarge"];
export const sizedClass = (providerSpec = {}) =>
  machineClass({ providerSpec: { instanceTypes: SIZES, capacityType: "OnDemand", ...providerSpec } });

/** A running Drover with the class and the pool `general`, both Ready, and no Node. */
export async function simulatePool({ pool, providerSpec, ...options } = {}) {
  const { sim, cluster } = await simulate({ bootSeconds: 5, ...options });
  cluster.apply(sizedClass(providerSpec), machinePool(pool));
  await sim.until(() => sim.logs.some(({ message }) => message === "watching"));
  await sim.converge();
  await sim.run("3s");
  return { sim, cluster };
}

/** A pod that the scheduler has given up on, and never tries again. */
export function strand({ pods }, name, requests, spec = {}) {
  pods.create({ metadata: { name }, spec: { containers: [{ name, resources: { requests } }], ...spec } });
  pods.patchStatus(name, { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] });
}

export const podEvents = ({ api }) =>
  api.store
    .list(resourceOf("Event"), "default")
    .filter(({ involvedObject }) => involvedObject.kind === "Pod")
    .map(({ involvedObject, reason, message }) => ({ pod: involvedObject.name, reason, message }));

export const typesOf = ({ ec2 }) => ec2.instances().map(({ type }) => type);
export const allRun = (sim, workload, limit = "3m") =>
  sim.until(() => workload.running().length === workload.replicas(), limit);
