import { exists, type SimulatedCluster } from "../../cluster.ts";
import type { Simulation } from "../../index.ts";
import type { Scenario } from "../topic.ts";
import type { SimulatedEtcd } from "./etcd.ts";
import { controlPlaneClass, controlPlaneSet, etcdOf, foundControlPlane } from "./found.ts";

/** The writes of the two loops. Launching, draining and terminating have scenarios of their own. */
const OWN_WRITES = /controlplanemachinesets|ssm:SendCommand|^core \w+ .*machines|^aws PATCH .*machines\/[^/]+$/;

function story(
  zones: string,
  launches: number,
  play: (sim: Simulation, cluster: SimulatedCluster, etcd: SimulatedEtcd) => Promise<unknown>,
): Scenario {
  return {
    prepare: (_, cluster) => void foundControlPlane(cluster, zones),
    given: [controlPlaneClass(), controlPlaneSet()],
    crashesAt: OWN_WRITES,
    launches,
    async play(sim, cluster) {
      const etcd = etcdOf(cluster);
      if (!etcd) throw new Error("the scenario has no etcd");
      await play(sim, cluster, etcd);
    },
  };
}

const domains = (letters: string) => ({
  failureDomains: {
    platform: "AWS",
    aws: [...letters].map((letter) => ({ placement: { availabilityZone: `us-east-1${letter}` } })),
  },
});

export const scenarios: Record<string, Scenario> = {
  "control-plane roll": story("abc", 1, async (sim, cluster) => {
    cluster.apply(controlPlaneSet({}, domains("ab")));
    await sim.until(() => cluster.instances().every(({ zone }) => zone !== "us-east-1c"));
  }),
  "control-plane join cancelled": story("abc", 1, async (sim, cluster, etcd) => {
    etcd.joinMs = 40_000;
    etcd.learners = "stuck";
    cluster.apply(controlPlaneSet({}, domains("ab")));
    await sim.until(() => etcd.members.length === 4);
    cluster.apply(controlPlaneSet());
    await sim.until(() => etcd.members.length === 3 && etcd.members.every(({ instance }) => exists(instance)));
  }),
};
