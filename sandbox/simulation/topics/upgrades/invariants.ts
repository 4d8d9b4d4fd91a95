import type { Machine } from "../../../../lib/api/machine.ts";
import { ANNOTATION, LABEL, TAINT } from "../../../../lib/api/names.ts";
import { upgradeRequestOf } from "../../../aws/commands/upgrades.ts";
import type { Instance } from "../../../aws/instance.ts";
import type { SimulatedCluster } from "../../cluster.ts";
import { share } from "../../invariants/limits.ts";
import { type Observer, onWrite } from "../../invariants/observer.ts";
import { askedOf, assignedTo, versionOf } from "./requests.ts";

export const isUnderWay = ({ status }: Machine): boolean =>
  /Draining|Running|Verifying|Retrying/.test(status.upgrade?.state ?? "");

/** A command runs only for the attempt on record, on an empty node, alone, and not again once it has succeeded. */
export function checkCommands({ aws, cluster, violate }: Observer): void {
  /** The request that has succeeded on a host, since its Machine took up the one that it is at. */
  const succeeded = new Map<Instance, string>();
  aws.commands.onKubeletRestart((instance, request) => succeeded.set(instance, request));

  aws.commands.onRun((run) => {
    const { instance } = run;
    const request = upgradeRequestOf(run);
    if (request === undefined || instance.cluster !== cluster.name) return;
    const fail = (why: string): void => violate("upgrade", `${request} was run on ${instance.id} ${why}`);
    const others = aws.commands.runs().filter((each) => each.instance === instance && upgradeRequestOf(each));
    if (others.some(({ exit }) => !exit)) fail("while another upgrade runs there");

    const machine = cluster.machines.list().find(({ spec }) => spec.providerID === instance.providerID);
    if (!machine || machine.metadata.deletionTimestamp || machine.status.interruption?.deadline) return;
    if (succeeded.get(instance) === request) fail("after it had succeeded");
    if (machine.status.upgrade?.request !== request) fail("and is not the request on record");

    const node = cluster.nodeOf(instance);
    const settings = (machine.spec.class ?? cluster.classes.get(machine.spec.classRef?.name ?? "")?.spec)?.upgrade;
    if (!node || !settings?.drain) return;
    if (!node.spec.unschedulable) fail("whose Node is not cordoned");
    for (const { spec, metadata } of cluster.pods.list()) {
      const mayStay = metadata.deletionTimestamp || metadata.ownerReferences || metadata.labels?.[LABEL.drain];
      if (spec.nodeName === node.metadata.name && !mayStay) fail(`under the pod ${metadata.name}`);
    }
  });

  onWrite(cluster, "machines", ({ object: machine, before, byDrover }) => {
    const { name } = machine.metadata;
    const [was, is] = [before?.status.upgrade, machine.status.upgrade];
    const isFromTemplate =
      machine.metadata.annotations?.[ANNOTATION.managedKeys] !== before?.metadata.annotations?.[ANNOTATION.managedKeys];
    if (byDrover && askedOf(machine) !== askedOf(before) && !isFromTemplate) {
      violate("upgrade", `the request on ${name} was edited by Drover`);
    }
    if (!is || !machine.spec.providerID || (was?.state === is.state && was.request === is.request)) return;
    const instance = cluster.instanceOf(machine);
    if (!isUnderWay(machine) || was?.request !== is.request) succeeded.delete(instance);
    const version = versionOf(is.request);
    if (is.state === "Done" && version && version !== instance.kubeletVersion) {
      violate("upgrade", `${name} is done with ${is.request}, and runs ${instance.kubeletVersion}`);
    }
  });
}

/** Handed a request that it has not finished with. */
export function isTaken(machine: Machine): boolean {
  const request = assignedTo(machine);
  const hasEnded = machine.status.upgrade?.request === request && !isUnderWay(machine);
  return request !== undefined && askedOf(machine) === undefined && !hasEnded;
}

/**
 * A deployment takes a machine out of service only within maxUnavailable, or one. As for deletions, it is held to the
 * loosest spec that a running step may have read, and credited with what was lost since.
 */
export function checkBudget({ cluster, now, staleMs, violate }: Observer): void {
  const floors: { name: string; floor: number; until: number }[] = [];
  const lostAt: { name: string | undefined; at: number }[] = [];

  onWrite(cluster, "deployments", ({ object: { metadata, spec }, before }) => {
    if (metadata.generation === before?.metadata.generation) return;
    for (const each of floors) if (each.name === metadata.name) each.until = Math.min(each.until, now());
    const budget = Math.max(1, share(spec.strategy.rollingUpdate.maxUnavailable, spec.replicas, Math.floor));
    floors.push({ name: metadata.name, floor: spec.replicas - budget, until: Number.POSITIVE_INFINITY });
  });

  onWrite(cluster, "machines", ({ object: machine, before, startsDeletion }) => {
    const name = machine.metadata.labels?.[LABEL.deployment];
    if (startsDeletion) lostAt.push({ name, at: now() });
    if (!name || !before?.status.joinedAt || assignedTo(before) !== undefined || !isTaken(machine)) return;
    if (isUnderWay(before) || before.status.upgrade?.hostChanged) return;

    const isRecent = (at: number): boolean => at >= now() - staleMs;
    const floor = Math.min(
      ...floors.filter((each) => each.name === name && isRecent(each.until)).map((each) => each.floor),
    );
    const serves = ({ metadata, status }: Machine): boolean =>
      metadata.labels?.[LABEL.deployment] === name && !metadata.deletionTimestamp && status.joinedAt !== undefined;
    const left =
      cluster.machines.list().filter((each) => serves(each) && !isTaken(each)).length +
      lostAt.filter((each) => each.name === name && isRecent(each.at)).length;
    if (left < floor) violate("upgrade", `upgrading ${machine.metadata.name} left ${left} of the ${floor} needed`);
  });
}

export function* upgradeDifferences(cluster: SimulatedCluster): Generator<string> {
  const shown = ({ metadata }: Pick<Machine, "metadata">) => metadata.annotations?.[ANNOTATION.upgradeStatus];
  const machines = cluster.machines.list();
  for (const machine of machines) {
    const { name } = machine.metadata;
    const { upgrade } = machine.status;
    const request = askedOf(machine);
    if (assignedTo(machine)) yield `${name} is assigned ${assignedTo(machine)}`;
    if (request !== undefined && (upgrade?.release !== request || shown(machine) !== "done")) {
      yield `${name} is not done with ${request} (${upgrade?.message})`;
    }
    if (upgrade && !["done", undefined].includes(shown(machine))) yield `${name} shows its upgrade ${shown(machine)}`;
  }
  for (const { metadata, spec } of cluster.nodes.list()) {
    const isTainted = spec.taints?.some(({ key }) => key === TAINT.upgrading);
    if (isTainted && machines.some((each) => each.spec.providerID === spec.providerID))
      yield `${metadata.name} is tainted`;
  }

  for (const deployment of cluster.deployments.list()) {
    const { name } = deployment.metadata;
    const { upgrade } = deployment.status;
    const request = askedOf(deployment);
    if (upgrade?.request !== request) yield `${name} has not seen that its request is ${request}`;
    else if (request === undefined || upgrade?.state === "Superseded") continue;
    else if (shown(deployment) !== "done") yield `${name} is not done with ${request} (${upgrade?.message})`;
    const version = versionOf(request);
    for (const machine of version ? machines : []) {
      const isSubject = machine.metadata.labels?.[LABEL.deployment] === name && askedOf(machine) === undefined;
      const kubelet = cluster.nodeOf(machine)?.status.nodeInfo?.kubeletVersion ?? "";
      if (isSubject && kubelet.localeCompare(version ?? "", "en", { numeric: true }) < 0) {
        yield `${machine.metadata.name} runs ${kubelet}, behind ${request}`;
      }
    }
  }
}
