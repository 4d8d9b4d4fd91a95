import pMap from "p-map";
import { podsOn } from "../../actions/drain.ts";
import { readHeartbeat } from "../../actions/heartbeat.ts";
import {
  DRAIN_RENEWED,
  hasLapsed,
  isDrainOver,
  isReopened,
  isSurged,
  putBackPatch,
  surgeOf,
} from "../../disruption/surged-pods.ts";
import { PARALLEL } from "../../kube/client.ts";
import { Events, Leases, type Node, Nodes, type Pod, Pods } from "../../kube/kinds.ts";
import { isDeleting, nameOf } from "../../model/objects.ts";
import type { Wake } from "../../runtime/keys.ts";
import { interest } from "../../runtime/loop.ts";
import { DONE, type Outcome, type Step } from "../../runtime/step.ts";
import type { Loop } from "../loop.ts";

const toPodSurge = (node: Node): Wake => ({ loop: "pod-surge", name: nameOf(node), isPaced: true });

/** Puts surged pods back once their drain is over. It asks only the Node, since the Machine may be gone or left alone. */
export const podSurgeLoop: Loop = {
  name: "pod-surge",
  side: "core",
  step: putBackAll,
  due: ({ nodes = [], now }) => nodes.filter((node) => isDrainOver(node, now)).map(toPodSurge),
  permissions: [
    { scope: "namespace", kind: Leases, verbs: ["get"] },
    { scope: "workload", kind: Nodes, verbs: ["get", "list", "watch", "patch"] },
    { scope: "workload", kind: Pods, verbs: ["list", "patch"] },
    { scope: "workload", kind: Events, verbs: ["create"] },
  ],
  interests: [
    interest({
      kind: Nodes,
      side: "workload",
      fingerprint: isReopened,
      wakes: (node, change) => (change !== "Deleted" && isReopened(node) ? [toPodSurge(node)] : []),
    }),
  ],
};

async function putBackAll(step: Step, name: string): Promise<Outcome> {
  const node = await step.workload.get(Nodes, name);
  if (!node || !isDrainOver(node, step.now())) return DONE;
  // Until then a late step may still surge a pod, so the Node keeps its annotation and the next sweep looks again.
  // An outage stops renewals too. To put a pod back after one would cost it its successor just as its drain goes on.
  const isLast = hasLapsed(node, step.now()) && hasLapsed(node, step.now(), await readHeartbeat(step));
  if (!isLast && !isReopened(node)) return DONE;

  async function putBack(pod: Pod): Promise<void> {
    await step.workload.patch(Pods, pod, putBackPatch(pod));
    const message = `given back to its ReplicaSet, since Node ${name} is no longer being drained`;
    if (isSurged(pod)) step.report({ kind: Pods, object: pod, type: "Normal", reason: "SurgeCancelled", message });
  }
  const pods = (await podsOn(step, node)).filter((pod) => (isSurged(pod) || surgeOf(pod)) && !isDeleting(pod));
  await pMap(pods, putBack, PARALLEL);
  if (isLast) await step.workload.patch(Nodes, node, { metadata: { annotations: { [DRAIN_RENEWED]: null } } });
  return DONE;
}
