import { RETENTION_FAILED } from "../../../../lib/loops/machine/retain.ts";
import { conditionOf } from "../../../../lib/model/conditions.ts";
import type { Instance } from "../../../aws/instance.ts";
import { anyStrategy, MAX_REPLICAS } from "../../schedule/specs.ts";
import type { Incident, Stage } from "../../schedule/stage.ts";
import type { Schedule } from "../topic.ts";
import { announceRetirement, BOTH_PROVIDERS, runningFromPools, stockPools, warmClass, warmDeployment } from "./pool.ts";

const TIMEOUTS = { creationTimeout: "2m", healthTimeout: "20s", drainTimeout: "30s" };

const toMember =
  (act: (stage: Stage, instance: Instance) => unknown): Incident =>
  (stage) => {
    const running = runningFromPools(stage.cluster);
    if (running.length === 0) return undefined;
    const instance = stage.dice.pick(running);
    act(stage, instance);
    return instance.id;
  };

function restore({ cluster, dice }: Stage): void {
  if (!cluster.classes.get("warm")) cluster.apply(warmClass("blue"));
  if (cluster.deployments.get("burst")) return;
  const spec = { replicas: dice.between(1, 2), strategy: anyStrategy(dice), template: { spec: TIMEOUTS } };
  cluster.apply(warmDeployment(spec));
}

/** This driver cannot tag. So a retained instance that never got a Node waits for a person, who does as it says. */
function letUnrecordedGo(stage: Stage): void {
  const { machines } = stage.cluster;
  for (const machine of machines.list()) {
    const stalled = conditionOf(machine, "Stalled");
    if (stalled?.reason === RETENTION_FAILED && stalled.message?.includes("remove this Machine's finalizer"))
      machines.patch(machine.metadata.name, { metadata: { finalizers: null } });
  }
  stage.sim.clock.after(300_000, () => letUnrecordedGo(stage));
}

export const providerSchedule: Schedule = {
  providers: BOTH_PROVIDERS,
  begin(stage) {
    // So few that a pool runs dry, and its instances are used again.
    stockPools(stage.sim, stage.cluster, 3);
    restore(stage);
  },
  incidents: {
    "another warm pool"({ cluster, dice }) {
      const pool = dice.pick(["blue", "green"]);
      cluster.apply(warmClass(pool));
      return pool;
    },
    "a warm deployment scaled"({ cluster, dice }) {
      const replicas = dice.between(0, MAX_REPLICAS);
      if (!cluster.deployments.get("burst")) return undefined;
      cluster.deployments.patch("burst", { spec: { replicas } });
      return String(replicas);
    },
    "a warm instance retired": toMember(({ sim }, instance) => announceRetirement(sim, instance)),
    "a warm instance stopped": toMember(({ sim }, { id }) => sim.ec2.stop(id)),
    "a warm instance hung": toMember(({ cluster }, instance) => cluster.hang(instance, { atOnce: true })),
  },
  mend(stage) {
    const { sim, cluster } = stage;
    // Instances that were terminated, or forced away with their Nodes Ready, are a person's to make up for.
    stockPools(sim, cluster, MAX_REPLICAS + 1);
    restore(stage);
    letUnrecordedGo(stage);
    // The workers' edits pick any class and deployment, and the pool knows no image.
    cluster.classes.patch("warm", { spec: { providerSpec: { image: null, instanceTypes: null } } });
    const remediation = { maxUnhealthy: "100%" };
    cluster.deployments.patch("burst", {
      spec: { paused: false, rollbackTo: null, maxAge: null, maintenanceWindows: null, remediation },
    });
  },
};
