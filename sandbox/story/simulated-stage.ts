import { readFileSync } from "node:fs";
import { parseAllDocuments } from "yaml";
import { createSimulation } from "../simulation/index.ts";
import { EXAMPLE, REQUESTS, type Stage } from "./tell.ts";

/** The same handlers, on the in-memory API server and a virtual clock. */
export async function simulatedStage(): Promise<Stage> {
  const simulation = await createSimulation({ bootSeconds: 1, sweepSeconds: 5 });
  const cluster = simulation.cluster();
  await simulation.until(() => simulation.logs.some(({ message }) => message === "watching"));

  return {
    now: simulation.now,
    wait: (ms) => simulation.run(`${ms}ms`),
    look: async () => ({
      instances: simulation.aws.state().instances,
      pools: cluster.pools.list(),
      machines: cluster.machines.list(),
      nodes: cluster.nodes.list(),
      pods: cluster.pods.list(),
    }),
    applyExample: async () =>
      cluster.apply(...parseAllDocuments(readFileSync(EXAMPLE, "utf8")).map((document) => document.toJS())),
    runPods: async (replicas, minAvailable) =>
      cluster.runWorkload({ replicas, minAvailable, deployment: true, requests: REQUESTS, graceSeconds: 2 }),
    interrupt: async (machine) => simulation.ec2.interrupt(cluster.instanceOf(machine).id),
  };
}
