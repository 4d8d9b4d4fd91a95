import { CONTROL_PLANE } from "../../../../lib/api/control-plane-machine-set.ts";
import type { Machine } from "../../../../lib/api/machine.ts";
import type { Instance } from "../../../aws/types.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import { type Observer, onWrite } from "../../invariants/observer.ts";
import { hasQuorum, type Member, memberOf, type SimulatedEtcd, votes } from "./etcd.ts";

export const machineOn = (cluster: SimulatedCluster, { providerID }: Instance): Machine | undefined =>
  cluster.machines.list().find(({ spec }) => spec.providerID === providerID);

const hasServed = (machine: Machine | undefined): boolean =>
  machine?.metadata.annotations?.[CONTROL_PLANE.join] === undefined;

/** A removal by Drover, just before it takes effect. `wasKnown` if etcd is as Drover last saw it. */
export function checkRemoval(
  { cluster, violate }: Observer,
  etcd: SimulatedEtcd,
  target: Member,
  through: Instance,
  wasKnown: boolean,
): void {
  const fail = (why: string): void => violate("quorum", `the member of ${target.instance.id} was removed ${why}`);
  const rest = etcd.members.filter((member) => member !== target);
  const healthy = rest.filter((member) => votes(etcd, member)).length;
  const machine = machineOn(cluster, target.instance);
  if (2 * healthy <= rest.length) fail(`with ${healthy} healthy voters left of ${rest.length}`);
  if (through === target.instance) fail("through its own host");
  if (!machine || !hasServed(machine)) return;

  if (!machine.metadata.deletionTimestamp) fail("though its Machine stays");
  if (!wasKnown || !votes(etcd, target)) return;
  if (healthy < (cluster.controlPlanes.get("cluster")?.spec.replicas ?? 0)) fail("before its successor voted");
  if (machine.spec.lifecycleHooks?.preDrain?.length) fail("before its drain");
}

/** Drover terminates no member that has served, nor one that the quorum needs, and calls only a voter joined. */
export function checkQuorum({ aws, cluster, violate }: Observer, etcd: SimulatedEtcd): void {
  aws.ec2.onInstance((change, instance) => {
    const member = memberOf(etcd, instance);
    if (change !== "terminated" || typeof instance.ended?.by !== "object" || !member) return;
    if (hasServed(machineOn(cluster, instance)) || (!member.isLearner && !hasQuorum(etcd))) {
      violate("quorum", `${instance.id} was terminated while it is a member`);
    }
  });

  onWrite(cluster, "machines", ({ object: machine, before, byDrover }) => {
    if (!byDrover || hasServed(before) || !machine.spec.providerID) return;
    const isVoter = etcd.history.includes(`promote ${cluster.instanceOf(machine).id}`);
    if (!isVoter && (hasServed(machine) || machine.status.joinedAt)) {
      violate("quorum", `${machine.metadata.name} counts as joined, and has no vote`);
    }
  });
}
