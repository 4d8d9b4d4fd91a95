import { exists, type SimulatedCluster } from "../../cluster.ts";
import type { Simulation } from "../../index.ts";
import type { Scenario } from "../topic.ts";
import type { SimulatedEtcd } from "./etcd.ts";
import { controlPlaneClass, controlPlaneSet, etcdOf, foundControlPlane } from "./found.ts";

/**
 * What the two loops do. The etcd loop's status writes lie right before and after these, so a crash at one of them leaves
 * the same state. Launching, draining and terminating have scenarios of their own.
 */
const EFFECTS = /ssm:SendCommand|kubeadm-certs|^core \w+ .*\/machines|^aws PATCH .*\/machines\/[^/]+$/;
const WITH_THE_SETS_RECORDS = new RegExp(`${EFFECTS.source}|^core .*controlplanemachinesets`);

function story(
  crashesAt: RegExp,
  play: (sim: Simulation, cluster: SimulatedCluster, etcd: SimulatedEtcd) => Promise<unknown>,
): Scenario {
  return {
    prepare: (_, cluster) => void foundControlPlane(cluster),
    given: [controlPlaneClass(), controlPlaneSet()],
    crashesAt,
    launches: 1,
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
  "control-plane roll": story(WITH_THE_SETS_RECORDS, async (sim, cluster) => {
    cluster.apply(controlPlaneSet({}, domains("ab")));
    await sim.until(() => cluster.instances().every(({ zone }) => zone !== "us-east-1c"));
  }),
  "control-plane dead member": story(EFFECTS, async (sim, _, etcd) => {
    const instance = etcd.members[0]?.instance;
    if (!instance) throw new Error("the scenario has no member");
    sim.ec2.stop(instance.id);
    await sim.until(() => !exists(instance));
  }),
  "control-plane join cancelled": story(EFFECTS, async (sim, cluster, etcd) => {
    etcd.joinMs = 40_000;
    etcd.learners = "stuck";
    cluster.apply(controlPlaneSet({}, domains("ab")));
    await sim.until(() => etcd.members.length === 4);
    cluster.apply(controlPlaneSet());
    await sim.until(() => etcd.members.length === 3 && etcd.members.every(({ instance }) => exists(instance)));
  }),
};
