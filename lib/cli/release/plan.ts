import pMap from "p-map";
import { type Identity, identityOf } from "../../api/identity.ts";
import { type Machine, Machines, providerOf } from "../../api/machine.ts";
import { instanceIdOf, TAG } from "../../api/names.ts";
import { PROVIDER } from "../../drivers/aws/session.ts";
import { hasJoined, isBound } from "../../model/machine/facts.ts";
import { machinesByInstance } from "../../model/nodes.ts";
import { isDeleting, nameOf } from "../../model/objects.ts";
import { listed } from "../../primitives/lists.ts";
import { type Connection, lastSweep, listIfServed } from "../connection.ts";
import { clustersIn, readInstallation } from "../installation.ts";
import { type Hosts, hasTags, identityTags } from "../instances.ts";
import { isBeingDisrupted } from "../nodes.ts";
import { UsageError } from "../usage.ts";
import { KINDS, nodesOf } from "./release.ts";

/** The namespace's Lease says whose it is. drover.yaml stands in once the Lease is gone, and may not contradict it. */
export async function identify(
  connection: Connection,
  flags: { config?: string; cluster?: string },
): Promise<Identity> {
  const { namespace } = connection;
  const { identity: swept } = await lastSweep(connection);
  if (swept && flags.config === undefined && (flags.cluster ?? swept.cluster) === swept.cluster) return swept;
  if (!swept && flags.cluster === undefined) {
    throw new UsageError(
      `the namespace ${namespace} does not say which cluster it belongs to; check --context and -n, or pass --config and --cluster`,
    );
  }
  const installation = readInstallation(flags.config);
  const [cluster] = clustersIn(installation, flags.cluster ?? swept?.cluster);
  if (!cluster || (swept && (swept.installation !== installation.name || swept.cluster !== cluster.entry.name))) {
    throw new UsageError(
      `the namespace ${namespace} belongs to the cluster ${swept?.cluster} of ${swept?.installation}; check --context and -n`,
    );
  }
  const { entry } = cluster;
  if (!swept && entry.namespace !== namespace)
    throw new UsageError(`the resources of ${entry.name} are not in ${namespace}; pass -n ${entry.namespace}`);
  // The Lease says where the instances were launched, whatever the file has come to say since.
  return swept ?? identityOf(installation.name, entry);
}

export interface ReleasePlan {
  identity: Identity;
  namespace: string;
  instances: { id: string; state: string; machine?: string }[];
  objects: string[];
  /** Those that a disruption has tainted, cordoned or surged pods on. */
  nodes: string[];
  warnings: string[];
}

/** Under the wrong name, one cluster would lose its tags and another its finalizers. */
async function requireOwn(machines: Machine[], hosts: Hosts, identity: Identity): Promise<void> {
  const joined = machines.filter((machine) => providerOf(machine.spec) === PROVIDER && hasJoined(machine));
  const found = await hosts.byIds(joined.map(({ spec }) => instanceIdOf(spec.providerID ?? "")));
  const tagged = found.filter(({ tags }) => tags[TAG.cluster] !== undefined);
  const [first] = tagged;
  if (!first || tagged.some((host) => hasTags(host, identityTags(identity)))) return;
  throw new UsageError(
    `the Machines here have instances of the cluster ${first.tags[TAG.cluster]} of ${first.tags[TAG.installation]}, and none of ${identity.cluster}; check --context, --config and --cluster`,
  );
}

export async function planRelease(
  connection: Connection,
  hosts: Hosts,
  identity: Identity,
  workload = connection,
): Promise<ReleasePlan> {
  const { kube, namespace } = connection;
  const [owned, machines, sweep] = await Promise.all([
    hosts.owned(),
    listIfServed(kube, Machines),
    lastSweep(connection),
  ]);
  if (!sweep.identity) await requireOwn(machines, hosts, identity);
  const machineOf = machinesByInstance(machines);
  const objects = await pMap(KINDS, async (kind) =>
    (await listIfServed(kube, kind)).map((each) => `${kind.kind}/${nameOf(each)}`),
  );
  const nodes = await nodesOf(machines, workload);
  const warning = (names: string[], say: (names: string) => string): string[] =>
    names.length > 0 ? [say(listed(names))] : [];
  return {
    identity,
    namespace,
    instances: owned.map(({ id, state, providerID }) => ({ id, state, machine: machineOf(providerID)?.metadata.name })),
    objects: objects.flat(),
    nodes: nodes.filter(isBeingDisrupted).map(nameOf),
    warnings: [
      ...warning(
        nodes.length === 0 ? machines.filter(hasJoined).map(nameOf) : [],
        (names) =>
          `you cannot see the Nodes of ${names}, so a taint or cordon of Drover's would stay on them; under a hub, pass --nodes-context`,
      ),
      ...warning(
        owned.filter(({ providerID }) => !sweep.identity && !machineOf(providerID)).map(({ id }) => id),
        (ids) => `no Machine here has ${ids}; if their Machines still exist, this is the wrong --context`,
      ),
      ...warning(
        machines.filter((machine) => isDeleting(machine) && isBound(machine)).map(nameOf),
        (names) => `the deletion of ${names} stops where it is: the Node may stay cordoned`,
      ),
      ...warning(
        machines.filter((machine) => providerOf(machine.spec) !== PROVIDER).map(nameOf),
        (names) =>
          `only AWS's tags are removed: ${names} keep their provider's, so remove the cluster from drover.yaml before you delete them`,
      ),
    ],
  };
}
