import { images } from "../../../aws/index.ts";
import type { Fields } from "../../../kube/objects.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import { machineClass, machinePool } from "../../manifests.ts";
import type { Dice } from "../../random.ts";
import { STARTUP_TAINT } from "../../schedule/specs.ts";
import type { Incident, Stage } from "../../schedule/stage.ts";
import type { Workload } from "../../workload.ts";
import type { Schedule } from "../topic.ts";

const BOUGHT = { bought: "true" };
const TYPES = ["c6i.large", "m6i.large", "m5.large", "c6i.xlarge", "m6i.xlarge"];

/** The workloads of a seed, which must all run once the limits are lifted. */
export const served = new WeakMap<SimulatedCluster, Workload[]>();

const anyLimits = (dice: Dice): Fields =>
  dice.pick([{ machines: dice.between(0, 3) }, { cpu: dice.pick([2, 6]) }, { memory: "20Gi" }, { hourlyCost: "0.25" }]);
const NO_LIMITS = { limits: null };

/** `general` shares its class, and so its troubles, with the workers. */
function anyPool(dice: Dice, name: string): Fields {
  const nodeTemplate = { labels: BOUGHT, startupTaints: dice.chance(0.2) ? [STARTUP_TAINT] : undefined };
  const timeouts = { creationTimeout: "2m", healthTimeout: "90s", drainTimeout: "30s" };
  const unhealthyConditions = [{ type: "KernelDeadlock", status: "True" }];
  return machinePool(
    {
      template: { spec: { classRef: { name }, nodeTemplate, unhealthyConditions, ...timeouts } },
      weight: dice.pick([0, 0, 1]),
      limits: dice.chance(0.5) ? anyLimits(dice) : undefined,
      consolidation: { after: dice.pick(["20s", "1m"]) },
      returnToSpotAfter: dice.pick(["1m", "0"]),
      remediation: { maxUnhealthy: "100%" },
    },
    name,
  );
}

function addWorkload({ cluster, dice }: Stage): string {
  const known = served.get(cluster) ?? [];
  const options = {
    name: `app-${known.length}`,
    replicas: dice.between(1, 3),
    requests: { cpu: dice.pick(["300m", "900m", "1500m"]), memory: dice.pick(["256Mi", "1Gi", "3Gi"]) },
    deployment: dice.chance(0.7),
    nodeSelector: dice.chance(0.8) ? BOUGHT : undefined,
    perSecond: dice.pick([4, 20]),
    graceSeconds: 2,
  };
  served.set(cluster, [...known, cluster.runWorkload(options)]);
  return JSON.stringify(options);
}

const editingPool =
  (specOf: (dice: Dice) => Fields): Incident =>
  ({ cluster, dice }) => {
    if (cluster.pools.list().length === 0) return undefined;
    const [{ metadata }, spec] = [dice.pick(cluster.pools.list()), specOf(dice)];
    if ("limits" in spec) cluster.pools.patch(metadata.name, { spec: NO_LIMITS });
    cluster.pools.patch(metadata.name, { spec });
    return `${metadata.name} ${JSON.stringify(spec)}`;
  };

const arrivals: Record<string, Incident> = {
  "a new workload": addWorkload,
  "a workload scaled"({ cluster, dice }) {
    const replicas = dice.between(0, 5);
    dice.pick(served.get(cluster) ?? []).scale(replicas);
    return `to ${replicas}`;
  },
};

export const poolSchedule: Schedule = {
  isAlone: true,
  begin(stage) {
    const { sim, cluster, dice } = stage;
    sim.aws.setFault("small-nodes", dice.chance(0.25));
    const capacityType = dice.pick(["SpotWithFallback", "OnDemand"]);
    cluster.apply(
      machineClass({ providerSpec: { instanceTypes: TYPES, capacityType } }, "wide"),
      anyPool(dice, "wide"),
    );
    if (dice.chance(0.5)) cluster.apply(anyPool(dice, "general"));
    cluster.deployments.patch("workers", { spec: { replicas: 1 } });
    addWorkload(stage);
  },
  openings: arrivals,
  incidents: {
    ...arrivals,
    "other limits": editingPool((dice) => ({ limits: anyLimits(dice) })),
    "other headroom": editingPool((dice) => ({
      headroom: [{ cpu: "900m", memory: "1Gi", count: dice.between(0, 2) }],
    })),
    "a rollout of a pool"({ cluster, dice }) {
      const image = dice.pick([images.first, images.second]);
      return (
        cluster.classes.get("wide") && cluster.classes.patch("wide", { spec: { providerSpec: { image } } }) && image
      );
    },
  },
  mend({ cluster }) {
    cluster.apply(machineClass({ providerSpec: { instanceTypes: TYPES } }, "wide"));
    for (const { metadata } of cluster.pools.list()) cluster.pools.patch(metadata.name, { spec: NO_LIMITS });
  },
  tearDown({ cluster }) {
    served.delete(cluster);
    for (const { metadata } of cluster.pools.list()) cluster.pools.delete(metadata.name);
  },
};
