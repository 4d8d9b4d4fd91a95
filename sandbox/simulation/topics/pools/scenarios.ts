import { ANNOTATION, LABEL } from "../../../../lib/api/names.ts";
import type { Fields } from "../../../kube/objects.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import { machineClass, machinePool } from "../../manifests.ts";
import type { Simulation } from "../../simulation.ts";
import type { Workload } from "../../workload.ts";
import type { Scenario } from "../topic.ts";

/** A purchase, up to the wake-up of its launch. Other scenarios cover the launch, and what follows it. */
const PURCHASES = /^core (\w+ .*\/(leases(?!\/drover$)|machinesets\/|machines(\/|$)))/;

/** Its machines hold one of these pods, and never two. */
const HALF = { cpu: "1200m", memory: "1Gi" };
const onDemand = (spec: Fields = {}): Fields => machineClass({ providerSpec: { capacityType: "OnDemand", ...spec } });

async function serve(
  sim: Simulation,
  cluster: SimulatedCluster,
  replicas: number,
  running = replicas,
): Promise<Workload> {
  const web = cluster.runWorkload({ replicas, deployment: true, requests: HALF, graceSeconds: 2 });
  await sim.until(() => web.running().length === running, "5m");
  return web;
}

/** As the first purchase is sent, its pool is paused for a moment. A twin of that step buys from the other. */
function swayTwins(sim: Simulation, { pools }: SimulatedCluster): void {
  const pause = (value: string | null): unknown =>
    pools.patch("first", { metadata: { annotations: { [ANNOTATION.paused]: value } } });
  let isDone = false;
  sim.intercept((call, proceed) => {
    if (!isDone && call.kind === "kube" && call.request.body?.includes("drover.io/provisioning")) {
      isDone = true;
      pause("true");
      sim.clock.after(6000, () => pause(null));
    }
    return proceed();
  });
}

export const poolScenarios: Record<string, Scenario> = {
  "pods fill a pool to its limit": {
    given: [onDemand(), machinePool({ limits: { cpu: 4 } })],
    crashesAt: PURCHASES,
    launches: 2,
    play: (sim, cluster) => serve(sim, cluster, 3, 2),
  },
  "one pod for two pools": {
    prepare: swayTwins,
    given: [onDemand(), machinePool({ weight: 1 }, "first"), machinePool({}, "second")],
    crashesAt: PURCHASES,
    launches: 1,
    async play(sim, cluster) {
      // A pool that is new would be waited for.
      await sim.run("16s");
      await serve(sim, cluster, 1);
    },
  },
  "an empty offering": {
    given: [
      onDemand({ instanceTypes: ["c6i.large", "r6i.large"] }),
      machinePool({ requirements: [{ key: LABEL.zone, operator: "In", values: ["us-east-1a"] }] }),
    ],
    crashesAt: new RegExp(`${PURCHASES.source}|CreateFleet`),
    launches: 1,
    async play(sim, cluster) {
      sim.ec2.limitCapacity({ type: "c6i.large" }, 0);
      await serve(sim, cluster, 1);
    },
  },
  headroom: {
    given: [onDemand(), machinePool({ consolidation: { after: "10s" } })],
    crashesAt: PURCHASES,
    launches: 1,
    async play(sim, { pools, readyNodes }) {
      pools.patch("general", { spec: { headroom: [{ ...HALF, count: 1 }] } });
      await sim.until(() => readyNodes().length === 1, "5m");
      await sim.run("30s");
    },
  },
};
