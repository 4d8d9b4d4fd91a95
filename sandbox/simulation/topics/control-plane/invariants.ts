import { CONTROL_PLANE } from "../../../../lib/api/control-plane-machine-set.ts";
import type { Machine } from "../../../../lib/api/machine.ts";
import type { Instance } from "../../../aws/instance.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import { type Observer, onWrite } from "../../invariants/observer.ts";
import { hasQuorum, type Member, memberOf, type SimulatedEtcd, votes } from "./etcd.ts";
import { minorOf, waitsToJoin } from "./kubeadm.ts";

export const machineOn = (cluster: SimulatedCluster, { providerID }: Instance): Machine | undefined =>
  cluster.machines.list().find(({ spec }) => spec.providerID === providerID);

const hasServed = (machine: Machine | undefined): boolean =>
  machine?.metadata.annotations?.[CONTROL_PLANE.join] === undefined;

/** A command takes this long at most from its decision to its host. */
const COMMAND_MS = 200_000;

/** It is as new as the newest voter, and at most one minor version above the oldest. */
function fitsBeside(etcd: SimulatedEtcd, version: string | undefined): boolean {
  const voters = etcd.members.filter((member) => votes(etcd, member));
  const minors = voters.map(({ instance }) => minorOf(etcd.installed.get(instance)?.kubernetes));
  return minors.every((minor) => [minor, minor + 1].includes(minorOf(version)));
}

function hasFitSuccessor({ aws, cluster, now }: Observer, etcd: SimulatedEtcd): boolean {
  return aws.ec2.instances().some((instance) => {
    const isAtHand = !memberOf(etcd, instance) && now() < (instance.ended?.at ?? now()) + COMMAND_MS;
    return isAtHand && waitsToJoin(cluster, instance) && fitsBeside(etcd, instance.kubeletVersion);
  });
}

/** A host has just been given its static pods. */
export function checkSkew({ cluster, violate }: Observer, etcd: SimulatedEtcd, joiner: Instance): void {
  const { kubernetes } = etcd.installed.get(joiner) ?? {};
  // A join that is cancelled on its way finds kubeadm-config restored, and its host is fenced next.
  const isCancelled = machineOn(cluster, joiner)?.metadata.deletionTimestamp !== undefined;
  if ((minorOf(kubernetes) !== minorOf(joiner.kubeletVersion) && !isCancelled) || !fitsBeside(etcd, kubernetes)) {
    violate("quorum", `${joiner.id} joined with kubeadm ${joiner.kubeletVersion} and the API server ${kubernetes}`);
  }
}

/** A removal by Drover, just before it takes effect. `wasKnown` if etcd is as Drover last saw it. */
export function checkRemoval(
  observer: Observer,
  etcd: SimulatedEtcd,
  target: Member,
  through: Instance,
  wasKnown: boolean,
): void {
  const { cluster, violate } = observer;
  const fail = (why: string): void => violate("quorum", `the member of ${target.instance.id} was removed ${why}`);
  const rest = etcd.members.filter((member) => member !== target);
  const healthy = rest.filter((member) => votes(etcd, member)).length;
  const machine = machineOn(cluster, target.instance);
  if (2 * healthy <= rest.length) fail(`with ${healthy} healthy voters left of ${rest.length}`);
  if (through === target.instance) fail("through its own host");
  if (!machine || !hasServed(machine)) return;

  if (!machine.metadata.deletionTimestamp) fail("though its Machine stays");
  const replicas = cluster.controlPlanes.get("cluster")?.spec.replicas ?? 0;
  if (wasKnown && rest.length < replicas && !hasFitSuccessor(observer, etcd)) fail("with no successor that could join");
  if (!wasKnown || !votes(etcd, target)) return;
  if (healthy < replicas) fail("before its successor voted");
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
