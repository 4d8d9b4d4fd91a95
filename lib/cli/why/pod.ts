import { MachinePools } from "../../api/machine-pool.ts";
import { ANNOTATION, DEFAULT_NAMESPACE } from "../../api/names.ts";
import { Nodes } from "../../kube/kinds.ts";
import { type SchedulingPod, SchedulingPods } from "../../kube/scheduling.ts";
import type { Explanation } from "../../model/conditions.ts";
import { annotationOf } from "../../model/objects.ts";
import { decide } from "../../model/provision/decision.ts";
import { type Verdict, verdictsOf } from "../../model/provision/verdicts.ts";
import { listed } from "../../primitives/lists.ts";
import { schedulerVerdict, whyNotPlanned } from "../../scheduling/pending.ts";
import { lastSweep, listIfServed } from "../connection.ts";
import { oneLine } from "../output.ts";
import { type Connections, readAsLoop } from "../provisioning.ts";
import { UsageError } from "../usage.ts";
import type { Subject } from "./facts.ts";
import { STALE } from "./text.ts";

export interface WhyPod extends Explanation, Pick<Verdict, "machine" | "pools"> {
  pod: string;
  namespace: string;
  phase: string;
  node?: string;
  /** What kube-scheduler last said of it. */
  scheduler?: string;
  sweptRecently: boolean;
}

/** Without a namespace of its own, the name must be the only one in the cluster, or in the namespace of `-n`. */
async function findPod({ control, workload }: Connections, { name, namespace }: Subject): Promise<SchedulingPod> {
  const all = await workload.in(namespace).list(SchedulingPods, { fields: { "metadata.name": name } });
  const pod = all.length === 1 ? all[0] : all.find(({ metadata }) => metadata.namespace === control.namespace);
  if (pod) return pod;
  if (all.length === 0)
    throw new UsageError(`there is no pod ${name} in ${namespace ? `the namespace ${namespace}` : "any namespace"}`);
  throw new UsageError(`say which: ${listed(all.map(({ metadata }) => `pod/${metadata.namespace}/${name}`))}`);
}

/** As with kubectl, `-n` or the context may name the pod's namespace, and not Drover's. */
async function besidePools(connections: Connections, pod: SchedulingPod) {
  const { control } = connections;
  const pools = await listIfServed(control.kube, MachinePools);
  if (pools.length > 0 || control.namespace !== pod.metadata.namespace) return { ...connections, pools };
  const kube = control.kube.in(DEFAULT_NAMESPACE);
  const usual = { ...control, kube, namespace: DEFAULT_NAMESPACE };
  return { ...connections, control: usual, pools: await listIfServed(kube, MachinePools) };
}

export async function explainPod(given: Connections, subject: Subject): Promise<WhyPod> {
  const pod = await findPod(given, subject);
  const { pools, ...connections } = await besidePools(given, pod);
  const { metadata, spec, status } = pod;
  const facts = {
    pod: metadata.name,
    namespace: metadata.namespace ?? "",
    phase: status.phase ?? "Pending",
    scheduler: schedulerVerdict(pod) || undefined,
    sweptRecently: (await lastSweep(connections.control)).isRecent,
  };
  if (spec.nodeName) {
    const node = await connections.workload.get(Nodes, spec.nodeName);
    const machine = node && annotationOf(node, ANNOTATION.machine);
    const message = `it is bound to Node ${spec.nodeName}${machine ? `; see \`drover why machine/${machine}\`` : ""}`;
    return { ...facts, reason: "Bound", message, node: spec.nodeName, machine };
  }
  const cause = whyNotPlanned(pod);
  if (cause) return { ...facts, reason: "NotPlanned", message: `no machine is bought for it: ${cause}` };

  const { view, rooms } = await readAsLoop(connections, pools);
  const verdicts = [...verdictsOf(view, rooms, decide(view, rooms), [])];
  const [, verdict] = verdicts.find(([each]) => each.metadata.uid === metadata.uid) ?? [];
  return { ...facts, ...(verdict ?? { reason: "NotPending", message: "it has just been bound or deleted" }) };
}

export function renderWhyPod({ pod, namespace, phase, message, pools = [], scheduler, sweptRecently }: WhyPod): string {
  return [
    `Pod ${namespace}/${pod} is ${phase}`,
    ...(scheduler ? [`  Scheduler: ${scheduler}`] : []),
    `  Drover:    ${pools.length > 0 ? "no pool can take it" : message}`,
    ...pools.map((each) => `    ${each.pool}: ${each.message}`),
    ...(sweptRecently ? [] : [STALE]),
  ]
    .map(oneLine)
    .join("\n");
}
