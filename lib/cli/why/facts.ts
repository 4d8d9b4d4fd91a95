import { objectName } from "../../api/common.ts";
import { type Machine, Machines } from "../../api/machine.ts";
import type { MachineDeployment } from "../../api/machine-deployment.ts";
import { MachineDeployments } from "../../api/machine-deployment.ts";
import { type MachineSet, MachineSets } from "../../api/machine-set.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import { createKube } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { type Node, Nodes, type Pod, Pods } from "../../kube/kinds.ts";
import { setNameOf } from "../../model/machine/facts.ts";
import { isSameInstance, machinesByInstance, providerIDOf } from "../../model/nodes.ts";
import { annotationOf, labelOf, nameOf } from "../../model/objects.ts";
import { type Connection, lastSweep } from "../connection.ts";
import { oneLine } from "../output.ts";
import { UsageError } from "../usage.ts";

export interface Subject {
  kind: "Machine" | "Node";
  name: string;
}

export interface Facts {
  machine: Machine;
  set?: MachineSet;
  deployment?: MachineDeployment;
  /** Absent under a hub too, and for a reader who may see only Drover's resources. So are its pods. */
  node?: Node;
  pods: Pod[];
  sweptRecently: boolean;
  now: number;
}

const MACHINE = /^machines?(\.drover\.io)?$/i;
const NODE = /^(nodes?|no)$/i;

/** `machine/NAME` or `machine NAME`, as kubectl takes them. */
export function parseSubject(words: string[]): Subject {
  const parts = words.flatMap((word) => word.split("/"));
  const [type = "", name = ""] = parts;
  const kind = MACHINE.test(type) ? "Machine" : NODE.test(type) ? "Node" : undefined;
  if (kind && parts.length === 2 && objectName.safeParse(name).success) return { kind, name };
  if (/^(pods?|po)$/i.test(type))
    throw new UsageError("pods cannot be explained; ask about the pod's Node, as node/NAME");
  if (!kind && parts.length === 1 && objectName.safeParse(type).success)
    throw new UsageError(`say what ${type} is: machine/${type} or node/${type}`);
  throw new UsageError(oneLine(`${JSON.stringify(words.join(" "))} is neither machine/NAME nor node/NAME`));
}

const unlessForbidden = <T>(reading: Promise<T>): Promise<T | undefined> =>
  reading.catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    return undefined;
  });

async function machineNamed({ kube, namespace }: Connection, name: string): Promise<Machine> {
  const machine = await kube.get(Machines, name);
  if (machine) return machine;
  const events = `kubectl get events -n ${namespace} --field-selector involvedObject.name=${name}`;
  throw new UsageError(
    `there is no Machine ${name} in the namespace ${namespace}; if it has just gone, see \`${events}\``,
  );
}

/** A hub has no Node of its spoke, so there the Machines' own record decides. */
async function machineOfNode({ kube, namespace }: Connection, name: string): Promise<Machine> {
  const [machines, node] = await Promise.all([kube.list(Machines), unlessForbidden(kube.get(Nodes, name))]);
  const machine =
    (node && machinesByInstance(machines)(providerIDOf(node))) ??
    machines.find(({ status }) => status.nodeRef?.name === name);
  if (machine) return machine;
  if (!node) throw new UsageError(`there is no Node ${name}, and no Machine in the namespace ${namespace} has had one`);
  const home = annotationOf(node, ANNOTATION.clusterNamespace);
  if (home === undefined)
    throw new UsageError(`Node ${name} is not Drover's: no Machine in the namespace ${namespace} has its instance`);
  const hint =
    home === namespace ? "it was retained or released, or its Machine is in a hub" : `try -n ${oneLine(home)}`;
  throw new UsageError(`no Machine in the namespace ${namespace} has Node ${name}; ${hint}`);
}

export async function readFacts(connection: Connection, { kind, name }: Subject): Promise<Facts> {
  const { kube, clock } = connection;
  const machine = await (kind === "Machine" ? machineNamed : machineOfNode)(connection, name);
  const [setName, deploymentName] = [setNameOf(machine), labelOf(machine, LABEL.deployment)];
  const nodeName = machine.status.nodeRef?.name;
  const [sweep, set, deployment, named] = await Promise.all([
    lastSweep(connection),
    setName === undefined ? undefined : kube.get(MachineSets, setName),
    deploymentName ? kube.get(MachineDeployments, deploymentName) : undefined,
    nodeName === undefined ? undefined : unlessForbidden(kube.get(Nodes, nodeName)),
  ]);
  const node = named && isSameInstance(providerIDOf(named), machine.spec.providerID) ? named : undefined;
  const everywhere = createKube({ transport: connection.transport, clock });
  const pods = node && (await unlessForbidden(everywhere.list(Pods, { fields: { "spec.nodeName": nameOf(node) } })));
  return { machine, set, deployment, node, pods: pods ?? [], sweptRecently: sweep.isRecent, now: clock.now() };
}
