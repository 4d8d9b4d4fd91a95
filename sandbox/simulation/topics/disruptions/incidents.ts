import { ANNOTATION } from "../../../../lib/api/names.ts";
import { images } from "../../../aws/index.ts";
import type { Fields } from "../../../kube/objects.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import type { Incident } from "../../schedule/stage.ts";
import { editing, toInstance, toObject } from "../../schedule/targets.ts";
import { controlPlaneClass } from "../control-plane/found.ts";
import { asking, GOOD } from "../upgrades/schedule.ts";
import { HOLDS } from "./holds.ts";
import { anyPolicy, briefWindows, DEDICATED, withTaints } from "./specs.ts";

/** A pod that nothing recreates, on this Node. Returns its name. */
export function startJob(cluster: SimulatedCluster, nodeName: string, annotations: Fields, spec: Fields = {}): string {
  const metadata = { generateName: "job-", annotations };
  const draft = { metadata, spec: { nodeName, terminationGracePeriodSeconds: 2, containers: [], ...spec } };
  return cluster.pods.create(draft).metadata.name;
}

const annotating = (kind: "nodes" | "machines" | "deployments", keys: readonly string[]): Incident =>
  toObject(kind, (objects, name, { sim, dice }) => {
    const [key, seconds] = [dice.pick(keys), dice.between(10, 150)];
    objects.patch(name, { metadata: { annotations: { [key]: "true" } } });
    sim.clock.after(seconds * 1000, () => {
      if (objects.get(name)) objects.patch(name, { metadata: { annotations: { [key]: null } } });
    });
    return `${key} for ${seconds} s`;
  });

const heldJob = toInstance(
  ({ sim, cluster, dice }, { privateDnsName }) => {
    const name = startJob(cluster, privateDnsName, { [dice.pick(HOLDS)]: dice.pick(["true", "true", "90s"]) });
    if (dice.chance(0.5)) return;
    sim.clock.after(dice.between(20, 150) * 1000, () => cluster.pods.get(name) && cluster.pods.delete(name));
  },
  (instance, { cluster }) => cluster.nodeOf(instance) !== undefined && !cluster.nodeOf(instance)?.spec.unschedulable,
);

/** Each gives some machines a reason to go. */
export const reasons: Record<string, Incident> = {
  "a rollout of a shared class"({ cluster }) {
    const image =
      cluster.classes.get("general")?.spec.providerSpec.image === images.second ? images.first : images.second;
    if (!cluster.classes.get("general")) return undefined;
    cluster.classes.patch("general", { spec: { providerSpec: { image } } });
    if (cluster.classes.get("control-plane")) cluster.apply(controlPlaneClass({ providerSpec: { image } }));
    return image;
  },
  "an upgrade among others": asking("deployments", GOOD),
  "machines that come of age": editing("deployments", () => ({ maxAge: "100s" })),
  "a fall back from spot": toInstance(
    ({ sim }, { id }) => {
      sim.clock.after(20_000, sim.ec2.limitCapacity({ capacityType: "Spot" }, 0));
      sim.ec2.interrupt(id, { deadlineSeconds: 45 });
    },
    ({ capacityType }) => capacityType === "Spot",
  ),
  "advice among others": toInstance(({ sim, dice }, { id, capacityType }) => {
    if (capacityType === "Spot" && dice.chance(0.5)) sim.ec2.rebalance(id);
    else sim.ec2.retire(id, dice.chance(0.25) ? { inSeconds: 3500 } : {});
  }),
  // The workers stay untainted, so that pods have somewhere to go.
  "a NoExecute taint"({ cluster, dice }) {
    const name = dice.pick(["batch", "edge"]);
    if (!cluster.deployments.get(name)) return undefined;
    cluster.deployments.patch(name, { spec: withTaints({ ...DEDICATED, value: dice.pick(["a", "b"]) }) });
    return name;
  },
  "a held job": heldJob,
};

export const obstacles: Record<string, Incident> = {
  "a held job": heldJob,
  "a held Node": annotating("nodes", HOLDS),
  "a held Machine": annotating("machines", HOLDS),
  "a pause by annotation": annotating("deployments", [ANNOTATION.paused]),
  "brief windows": editing("deployments", ({ dice }) => ({ maintenanceWindows: briefWindows(dice) })),
  "a taint taken back": editing("deployments", () => withTaints()),
  "another policy"({ cluster, dice }) {
    const policy = anyPolicy(dice);
    cluster.apply(policy);
    return JSON.stringify(policy.spec);
  },
  "a policy deleted": toObject("policies", (policies, name) => void policies.delete(name)),
};
