import type { Machine } from "../../../../lib/api/machine.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import { machineClass, machineDeployment } from "../../manifests.ts";
import type { Simulation } from "../../simulation.ts";
import type { WorkloadOptions } from "../../workload.ts";
import type { Scenario } from "../topic.ts";
import { ask, SCRIPT } from "../upgrades/requests.ts";

const SURGES = /PATCH .*\/(pods|nodes)\/|eviction|namespaces\/default\/events/;

/** The story of a single replica, which must have a ready pod throughout, and of the Machine that it runs on. */
function singleReplica(
  options: Partial<WorkloadOptions>,
  story: Pick<Scenario, "given" | "launches"> & {
    play(sim: Simulation, cluster: SimulatedCluster, host: Machine): Promise<unknown>;
  },
): Scenario {
  return {
    ...story,
    crashesAt: SURGES,
    async play(sim, cluster) {
      const web = cluster.runWorkload({ replicas: 1, deployment: true, graceSeconds: 2, ...options });
      await sim.until(() => web.running().length === 1);
      cluster.api.store.onChange(() => {
        if (web.running().length === 0) sim.fail("disruption", "the Deployment has no ready pod");
      });
      const host = cluster.machines
        .list()
        .find(({ status }) => status.nodeRef?.name === web.running()[0]?.spec.nodeName);
      if (!host) throw new Error("the pod runs on no Machine");
      await story.play(sim, cluster, host);
    },
  };
}

export const podScenarios: Record<string, Scenario> = {
  "pod-surge": singleReplica(
    { minAvailable: 1 },
    {
      given: [machineClass(), machineDeployment({ replicas: 1 })],
      launches: 2,
      async play(sim, { machines }, { metadata: { name } }) {
        machines.delete(name);
        await sim.until(() => !machines.get(name), "3m");
      },
    },
  ),
  // The only Node is cordoned, so the successor is Pending until the upgrade is taken back.
  "pod-surge-cancel": singleReplica(
    { maxUnavailable: 0 },
    {
      given: [machineClass({ upgrade: SCRIPT }), machineDeployment({ replicas: 1 })],
      launches: 1,
      async play(sim, { machines, pods }, { metadata: { name } }) {
        ask(machines, name, "version=1.34.2");
        await sim.until(() => pods.list().length === 2, "3m");
        ask(machines, name, null);
        await sim.until(() => pods.list().length === 1, "3m");
      },
    },
  ),
};
