import { CONTROL_PLANE, MACHINE_TYPE } from "../../../../lib/api/control-plane-machine-set.ts";
import { images } from "../../../aws/index.ts";
import type { Instance } from "../../../aws/instance.ts";
import { fieldAt } from "../../../kube/objects.ts";
import { exists } from "../../cluster.ts";
import type { Incident, Stage } from "../../schedule/stage.ts";
import type { Schedule } from "../topic.ts";
import { imageWith } from "../upgrades/images.ts";
import { hasQuorum, memberOf, removeMember, runs, type SimulatedEtcd, votes } from "./etcd.ts";
import { controlPlaneClass, controlPlaneSet, etcdOf, foundControlPlane, NODE_ROLE, ROLE } from "./found.ts";
import { machineOn } from "./invariants.ts";

const TIMEOUTS = { healthTimeout: "1m", creationTimeout: "4m", drainTimeout: "1m", holdTimeout: "1m" };
const VISIT_MS = 120_000;

const withEtcd =
  (act: (stage: Stage, etcd: SimulatedEtcd) => string | undefined): Incident =>
  (stage) => {
    const etcd = etcdOf(stage.cluster);
    return etcd && stage.cluster.controlPlanes.get("cluster") ? act(stage, etcd) : undefined;
  };

const toMember = (act: (stage: Stage, instance: Instance, etcd: SimulatedEtcd) => void): Incident =>
  withEtcd((stage, etcd) => {
    const running = etcd.members.filter((member) => runs(etcd, member));
    if (running.length === 0) return undefined;
    const { instance } = stage.dice.pick(running);
    act(stage, instance, etcd);
    return instance.id;
  });

const ownMachines = ({ cluster }: Stage) =>
  cluster.machines.list().filter(({ metadata }) => metadata.labels?.role === ROLE.role);

/** Does only what the docs leave to a person, and only where the trouble is real. */
function attend(stage: Stage, etcd: SimulatedEtcd, dropped = new Set<Instance>()): void {
  const { sim, cluster } = stage;
  const set = cluster.controlPlanes.get("cluster");
  if (!set) return;
  sim.clock.after(VISIT_MS, () => attend(stage, etcd, dropped));

  for (const member of etcd.members) {
    const machine = machineOn(cluster, member.instance);
    const isUnknown = !machine || (!member.instance.fleetId && !machine.status.addresses);
    if (!isUnknown) continue;
    removeMember(etcd, member);
    if (exists(member.instance)) sim.ec2.terminate(member.instance.id);
  }
  for (const { metadata } of cluster.nodes.list().filter((node) => node.metadata.labels?.[NODE_ROLE] !== undefined)) {
    const instance = cluster.instanceOf(metadata.name);
    if (machineOn(cluster, instance)) continue;
    if (exists(instance)) sim.ec2.terminate(instance.id);
    cluster.nodes.delete(metadata.name);
  }

  if (!hasQuorum(etcd)) {
    // As `etcd --force-new-cluster` does, or with no survivor a restore from backup.
    const hasServed = ({ instance }: { instance: Instance }) => machineOn(cluster, instance)?.status.joinedAt;
    const survivors = etcd.members.filter((member) => runs(etcd, member) && hasServed(member));
    for (const member of etcd.members) if (!survivors.includes(member)) dropped.add(member.instance);
    etcd.members = survivors;
  }
  if (set.status.conditions?.some(({ reason }) => reason === "MemberMissing")) {
    for (const instance of dropped) {
      const machine = memberOf(etcd, instance) ? undefined : machineOn(cluster, instance);
      if (machine) cluster.machines.delete(machine.metadata.name);
    }
  }
  if (set.status.conditions?.some(({ reason }) => reason === "VersionSkew")) {
    const versions = etcd.members
      .filter((member) => votes(etcd, member))
      .map(({ instance }) => instance.kubeletVersion);
    const newest = versions.sort().at(-1);
    if (newest) cluster.apply(controlPlaneClass({ providerSpec: { image: imageWith(sim, newest) } }));
  }
  const reason = set.status.conditions?.find(({ type }) => type === "Degraded")?.reason;
  if (etcd.members.length === 0 || reason === "NoReadyMachines") {
    for (const { metadata } of ownMachines(stage)) cluster.machines.delete(metadata.name);
    etcd.members = [];
    foundControlPlane(cluster, "abcab".slice(0, set.spec.replicas));
  }
}

export const schedule: Schedule = {
  begin({ sim, cluster, dice }) {
    if (cluster !== sim.clusters.at(-1)) return;
    const zones = dice.pick(["abc", "abc", "abc", "bbc", "abcab"]);
    foundControlPlane(cluster, zones).etcd.joinMs = dice.pick([2000, 30_000]);
    cluster.apply(controlPlaneClass(), controlPlaneSet({ replicas: zones.length }, { spec: TIMEOUTS }));
  },

  incidents: {
    "a control-plane image": withEtcd(({ cluster, dice }) => {
      const image = dice.pick([images.first, images.second, images.second, images.bad]);
      cluster.apply(controlPlaneClass({ providerSpec: { image } }));
      return image;
    }),
    "a control-plane image of another version": withEtcd(({ sim, cluster, dice }) => {
      const version = dice.pick(["v1.33.5", "v1.34.3", "v1.35.0", "v1.35.0", "v1.36.0"]);
      cluster.apply(controlPlaneClass({ providerSpec: { image: imageWith(sim, version) } }));
      return version;
    }),
    "a control-plane strategy": withEtcd(({ cluster, dice }) => {
      const spec = dice.pick([{ strategy: { type: "OnDelete" } }, { state: "Inactive" }, { state: "Active" }]);
      cluster.controlPlanes.patch("cluster", { spec });
      return JSON.stringify(spec);
    }),
    "a member's Machine deleted": toMember(({ cluster }, instance) => {
      const machine = machineOn(cluster, instance);
      if (machine) cluster.machines.delete(machine.metadata.name);
    }),
    "a member's hooks lost to an apply": toMember(({ cluster, dice }, instance) => {
      const name = machineOn(cluster, instance)?.metadata.name;
      if (!name) return;
      cluster.machines.patch(name, { spec: { lifecycleHooks: null } });
      if (dice.pick([true, false])) cluster.machines.delete(name);
    }),
    "a member's instance stopped": toMember(({ sim }, { id }) => sim.ec2.stop(id)),
    "an etcd process killed": toMember(({ sim, dice }, instance, etcd) => {
      etcd.killed.add(instance);
      sim.clock.after(dice.pick([10_000, 100_000]), () => etcd.killed.delete(instance));
    }),
    "an agent away": toMember(({ sim, dice }, { id }) => {
      sim.clock.after(dice.between(5, 150) * 1000, sim.aws.commands.disconnect(id));
    }),
    "learners that are not promoted": withEtcd(({ dice }, etcd) => {
      etcd.learners = dice.pick(["stuck", "forgotten"] as const);
      return etcd.learners;
    }),
  },

  mend(stage) {
    const { cluster } = stage;
    const etcd = etcdOf(cluster);
    if (!etcd) return;
    etcd.learners = "promoted";
    const isSecond = fieldAt(cluster.classes.get("control-plane"), "spec.providerSpec.image") === images.second;
    cluster.apply(controlPlaneClass({ providerSpec: { image: isSecond ? images.second : images.first } }));
    // The edit also makes a set that has given up try again.
    const template = { [MACHINE_TYPE]: { spec: { creationTimeout: "5m" } } };
    cluster.controlPlanes.patch("cluster", {
      spec: { state: "Active", strategy: { type: "RollingUpdate" }, template },
    });
    attend(stage, etcd);
  },

  tearDown(stage) {
    const { cluster } = stage;
    const etcd = etcdOf(cluster);
    if (!etcd) return;
    etcd.members = [];
    cluster.controlPlanes.delete("cluster");
    for (const { metadata } of ownMachines(stage)) {
      const annotations = { [CONTROL_PLANE.released]: "preTerminate" };
      cluster.machines.patch(metadata.name, {
        metadata: { annotations, ownerReferences: null },
        spec: { lifecycleHooks: null },
      });
    }
  },
};
