import { expect, onTestFinished } from "vitest";
import { createSimulation } from "../../../sandbox/simulation/index.ts";
import { machineClass, machineDeployment } from "../../../sandbox/simulation/manifests.ts";

export { awsError, connectionReset, home, imageParameter, images } from "../../../sandbox/aws/index.ts";
export { machine, machineClass, machineDeployment, machineSet, secret } from "../../../sandbox/simulation/manifests.ts";

/**
 * A running Drover with empty clusters, for one test: `{ sim, cluster }`, where `cluster` is the first. See
 * `SimulationOptions`, `Simulation` and `SimulatedCluster`. The test fails if an invariant breaks at any moment.
 */
export async function simulate(options = {}) {
  const sim = await createSimulation(options);
  onTestFinished(() => expect(sim.failures.map(({ message }) => message)).toEqual([]));
  return { sim, cluster: sim.cluster() };
}

/** As `simulate`, once the class `general` and the deployment `workers` are applied, with these specs, and Ready. */
export async function simulateWorkers({ class: classSpec, deployment, ...options } = {}) {
  const { sim, cluster } = await simulate(options);
  cluster.apply(machineClass(classSpec), machineDeployment(deployment));
  await sim.converge();
  return { sim, cluster };
}

export const conditionOf = (object, type) => object?.status.conditions?.find((each) => each.type === type);

export const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
