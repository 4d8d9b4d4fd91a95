import { readControlPlane } from "../../actions/control-plane.ts";
import { readingPolicy, readPolicy } from "../../actions/disruption-policy.ts";
import { readHeartbeat, writeHeartbeat } from "../../actions/heartbeat.ts";
import { heldSecrets } from "../../actions/lookups.ts";
import { listingPools, listPools } from "../../actions/pools.ts";
import type { Cluster } from "../../api/cluster.ts";
import { ControlPlaneMachineSets } from "../../api/control-plane-machine-set.ts";
import { IDENTIFYING_NAMESPACE } from "../../api/identity.ts";
import { Machines } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import { MachineDeployments } from "../../api/machine-deployment.ts";
import { MachineLaunches } from "../../api/machine-launch.ts";
import { MachineSets } from "../../api/machine-set.ts";
import { Events, Leases, Namespaces, Nodes, Secrets } from "../../kube/kinds.ts";
import type { Permission } from "../../kube/permission.ts";
import { describe } from "../../primitives/log.ts";
import { DONE, serversOf } from "../../runtime/step.ts";
import type { Loop, Snapshot } from "../loop.ts";

const LISTED = [MachineClasses, MachineDeployments, MachineSets, MachineLaunches, Machines, Secrets];

/** Lists everything once, and wakes only what the other loops find due in it. */
export function sweepLoop(loopsOf: (cluster: Cluster) => Loop[]): Loop {
  return {
    name: "sweep",
    side: "core",
    permissions: [
      ...LISTED.map((kind): Permission => ({ scope: "namespace", kind, verbs: ["list"] })),
      { scope: "namespace", kind: ControlPlaneMachineSets, verbs: ["get"] },
      readingPolicy,
      listingPools,
      { scope: "namespace", kind: Leases, verbs: ["get", "create", "patch"] },
      { scope: "namespace", kind: Events, verbs: ["create"] },
      { scope: "workload", kind: Nodes, verbs: ["list"] },
      { scope: "workload", kind: Namespaces, verbs: ["get"], names: [IDENTIFYING_NAMESPACE] },
      { scope: "control", kind: Namespaces, verbs: ["get"], names: [IDENTIFYING_NAMESPACE] },
    ],
    async step(step) {
      const { cluster, control } = step;
      const servers = await serversOf(step);
      for (const server of servers) step.host.reidentify(server);
      const classes = await control.list(MachineClasses);
      const [heartbeat, deployments, pools, sets, controlPlane, policy, launches, machines, secrets, [nodes]] =
        await Promise.all([
          readHeartbeat(step),
          control.list(MachineDeployments),
          listPools(step),
          control.list(MachineSets),
          readControlPlane(step),
          readPolicy(step),
          control.list(MachineLaunches),
          control.list(Machines),
          heldSecrets(step),
          // A hub must be able to launch the machines of a cluster that does not answer, since it may have none.
          Promise.allSettled([step.workload.list(Nodes)]),
        ]);
      const snapshot: Snapshot = {
        ...heartbeat,
        ...{ cluster, classes, deployments, pools, sets, controlPlane, launches, machines, secrets },
        policy: policy === "Forbidden" ? undefined : policy,
        nodes: nodes.status === "fulfilled" ? nodes.value : undefined,
        now: step.now(),
      };
      for (const loop of loopsOf(cluster)) for (const wake of loop.due?.(snapshot) ?? []) step.wake(wake);

      if (nodes.status === "rejected") throw nodes.reason;
      await Promise.all(servers.map((server) => step.host.pin(server)));
      await writeHeartbeat(step, heartbeat);
      step.host.count("ClustersSwept", 1);
      // Last, since a cluster whose pods cannot be read has been swept all the same.
      await Promise.all(
        loopsOf(cluster).map(async (loop) => {
          try {
            step.wake(...((await loop.look?.(step, snapshot)) ?? []));
          } catch (error) {
            step.log.warn("cannot tell what is due", { of: loop.name, error: describe(error) });
          }
        }),
      );
      return DONE;
    },
  };
}
