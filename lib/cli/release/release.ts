import pMap from "p-map";
import type { Kind, KubeObject } from "../../api/common.ts";
import { ControlPlaneMachineSets } from "../../api/control-plane-machine-set.ts";
import type { Identity } from "../../api/identity.ts";
import { type Machine, Machines, providerOf } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import { MachineDeployments } from "../../api/machine-deployment.ts";
import { MachineLaunches } from "../../api/machine-launch.ts";
import { MachinePools } from "../../api/machine-pool.ts";
import { MachineSets } from "../../api/machine-set.ts";
import { ANNOTATION, GROUP, instanceIdOf, LABEL } from "../../api/names.ts";
import { PROVIDER } from "../../drivers/aws/session.ts";
import type { Kube } from "../../kube/client.ts";
import { PARALLEL } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { type Node, Nodes, SecretNames } from "../../kube/kinds.ts";
import { disruptionOf } from "../../model/machine/disruption.ts";
import { isBound, launchedAt } from "../../model/machine/facts.ts";
import { nodesByInstance } from "../../model/nodes.ts";
import { isDeleting, isReleased, nameOf } from "../../model/objects.ts";
import { sleep } from "../../primitives/clock.ts";
import { listed } from "../../primitives/lists.ts";
import { type Connection, lastSweep, listIfServed } from "../connection.ts";
import type { Hosts } from "../instances.ts";
import { cancelDisruptions } from "../nodes.ts";
import { awaitNone, despiteConflicts } from "../polling.ts";
import { CommandFailure } from "../usage.ts";

/** Owners come first, so that none replaces what it owns. */
export const KINDS: Kind[] = [
  MachineDeployments,
  MachinePools,
  ControlPlaneMachineSets,
  MachineSets,
  Machines,
  MachineClasses,
];
/** Longer than a function can run. */
const STEP_MS = 25_000;
const LAUNCH_MS = 120_000;
const TAGS_MS = 60_000;
const READ_LAG_MS = 300_000;

const isDrovers = (key: string): boolean => key.startsWith(`${GROUP}/`);

/**
 * Each stage is safe without the next, and all of it is safe to repeat. Marks come first, so that a running Drover
 * neither replaces a machine nor puts a finalizer back. Finalizers go last, because a Machine that vanished while its
 * instance had the tags would leave an orphan, which Drover may collect.
 */
export async function release(
  connection: Connection,
  hosts: Hosts,
  identity: Identity,
  workload = connection,
): Promise<void> {
  const { kube, clock } = connection;
  await mark(kube);
  if ((await lastSweep(connection)).isRecent) await outlastLaunches(connection);

  await cancelDisruptions(workload.kube, async () => nodesOf(await listIfServed(kube, Machines), workload));

  await requireVisible(connection, hosts, identity);
  const tagged = await awaitNone(clock, TAGS_MS, async () => {
    const owned = await hosts.owned();
    const keys = new Set(owned.flatMap(({ tags }) => Object.keys(tags).filter(isDrovers)));
    const ids = owned.map(({ id }) => id);
    await hosts.untag(ids, [...keys]);
    return ids;
  });
  if (tagged.length > 0) throw new CommandFailure(`EC2 still shows Drover's tags on ${listed(tagged)}; run this again`);

  // A set that is being deleted lets the garbage collector at its Machines, so the owned go first.
  for (const kind of [MachineLaunches, ...KINDS.toReversed()]) await unhold(kube, kind, () => listIfServed(kube, kind));
  await unhold(kube, SecretNames, () => kube.list(SecretNames, { labels: { [LABEL.userData]: true } }));
}

/** None under a hub, whose Nodes are its own, or for an operator who may not list Nodes. The plan warns of both. */
export async function nodesOf(machines: Machine[], { kube }: Connection): Promise<Node[]> {
  const nodes = await kube.list(Nodes).catch((error: unknown) => {
    if (hasStatus(error, 403)) return [];
    throw error;
  });
  const nodeOf = nodesByInstance(nodes);
  return machines.flatMap(({ spec }) => nodeOf(spec.providerID) ?? []);
}

/** The patch changes each resourceVersion, so whatever a step has read by now, it can no longer record a decision. */
async function mark(kube: Kube): Promise<void> {
  const patch = { metadata: { annotations: { [ANNOTATION.released]: "true" } } };
  for (const kind of KINDS) {
    const markOne = (object: KubeObject): Promise<unknown> =>
      kube.patch(kind, object, patch, { unguarded: true }).catch((error: unknown) => {
        if (!hasStatus(error, 404)) throw error;
      });
    await pMap(
      (await listIfServed(kube, kind)).filter((object) => !isReleased(object)),
      markOne,
      PARALLEL,
    );
  }
}

/** What Drover had decided before the marks still happens, and its instances must be released too. */
async function outlastLaunches({ kube, clock }: Connection): Promise<void> {
  const [deployments, pools, planes, sets, machines] = await Promise.all([
    listIfServed(kube, MachineDeployments),
    listIfServed(kube, MachinePools),
    listIfServed(kube, ControlPlaneMachineSets),
    listIfServed(kube, MachineSets),
    listIfServed(kube, Machines),
  ]);
  const isAtRest = [...deployments, ...planes, ...sets].every(
    ({ metadata, spec, status }) =>
      status.observedGeneration === metadata.generation && status.replicas === spec.replicas,
  );
  const hasDecided = [...planes, ...sets].some(({ status }) => status.creating ?? status.deleting);
  const isMoving = machines.some((machine) => isDeleting(machine) || !isBound(machine) || disruptionOf(machine));
  // Nothing at rest shows that a pool is about to buy for a pod.
  if (!isAtRest || hasDecided || isMoving || pools.length > 0) {
    await sleep(clock, STEP_MS);
    await mark(kube);
  }
  const open = await awaitNone(clock, LAUNCH_MS, () => listIfServed(kube, MachineLaunches));
  if (open.length > 0) {
    throw new CommandFailure(
      `the launch ${listed(open.map(nameOf))} has not settled; Drover starts no other, so run this again in a few minutes`,
    );
  }
}

/** A new instance that EC2 does not show yet would keep its tags. */
async function requireVisible({ kube, clock }: Connection, hosts: Hosts, { region }: Identity): Promise<void> {
  const young = (await listIfServed(kube, Machines))
    .filter((machine) => providerOf(machine.spec) === PROVIDER && isBound(machine))
    .filter((machine) => clock.now() < launchedAt(machine) + READ_LAG_MS)
    .map(({ spec }) => instanceIdOf(spec.providerID ?? ""));
  const hidden = await awaitNone(clock, TAGS_MS, async () => {
    const shown = new Set((await hosts.byIds(young)).map(({ id }) => id));
    return young.filter((id) => !shown.has(id));
  });
  if (hidden.length > 0) {
    throw new CommandFailure(
      `EC2 does not show the new instance ${listed(hidden)} in ${region} yet; run this again in a few minutes`,
    );
  }
}

function unhold(kube: Kube, kind: Kind, list: () => Promise<KubeObject[]>): Promise<unknown> {
  return despiteConflicts(async () => {
    const held = (await list()).filter(({ metadata }) => metadata.finalizers?.some(isDrovers));
    const others = ({ metadata }: KubeObject): string[] =>
      metadata.finalizers?.filter((name) => !isDrovers(name)) ?? [];
    await pMap(held, (object) => kube.patch(kind, object, { metadata: { finalizers: others(object) } }), PARALLEL);
  });
}
