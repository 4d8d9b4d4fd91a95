import { readingPolicy } from "../../actions/disruption-policy.ts";
import { listingPools } from "../../actions/pools.ts";
import { soon, toDisruption } from "../../actions/wakes.ts";
import { ControlPlaneMachineSets } from "../../api/control-plane-machine-set.ts";
import { DisruptionPolicies } from "../../api/disruption-policy.ts";
import { Machines } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import { MachineDeployments } from "../../api/machine-deployment.ts";
import { MachineSets } from "../../api/machine-set.ts";
import { holdOn } from "../../disruption/holds.ts";
import { planDisruptions } from "../../disruption/plan.ts";
import { Leases, Nodes, Pods } from "../../kube/kinds.ts";
import { differs } from "../../model/conditions.ts";
import { isPaused } from "../../model/objects.ts";
import type { Wake } from "../../runtime/keys.ts";
import { interest } from "../../runtime/loop.ts";
import type { Loop, Snapshot } from "../loop.ts";
import { marksOf } from "./act.ts";
import { ordersIn } from "./orders.ts";
import { disruptionStep, policyStatusOf } from "./step.ts";
export const disruptionLoop: Loop = {
  name: "disruption",
  side: "core",
  step: disruptionStep,
  due,
  permissions: [
    readingPolicy,
    listingPools,
    { scope: "namespace", kind: DisruptionPolicies, subresource: "status", verbs: ["patch"] },
    { scope: "namespace", kind: Leases, verbs: ["get", "create", "patch"] },
    { scope: "namespace", kind: MachineClasses, verbs: ["list"] },
    { scope: "namespace", kind: MachineDeployments, verbs: ["list"] },
    { scope: "namespace", kind: MachineSets, verbs: ["get", "list"] },
    { scope: "namespace", kind: MachineSets, subresource: "status", verbs: ["patch"] },
    { scope: "namespace", kind: ControlPlaneMachineSets, verbs: ["get"] },
    { scope: "namespace", kind: Machines, verbs: ["get", "list", "watch", "patch"] },
    { scope: "workload", kind: Nodes, verbs: ["list", "watch", "patch"] },
    { scope: "workload", kind: Pods, verbs: ["list"] },
  ],
  interests: [
    interest({
      kind: Machines,
      side: "control",
      fingerprint: (machine) => [holdOn(machine), isPaused(machine)],
      wakes: (_, change) => (change === "Changed" ? [soon(toDisruption)] : []),
    }),
    interest({
      kind: Nodes,
      side: "workload",
      fingerprint: (node) => [holdOn(node)],
      wakes: (_, change) => (change === "Changed" ? [soon(toDisruption)] : []),
    }),
  ],
};

function due(snapshot: Snapshot): Wake[] {
  const { cluster, nodes, policy, now } = snapshot;
  if (!nodes) return [];
  if (policy && differs(policy, policyStatusOf(policy, now))) return [toDisruption];
  const providers = cluster.providers.map(({ name }) => name);
  const plan = planDisruptions({ ...snapshot, nodes, providers, promised: new Set(), pods: new Map() });
  const work = [plan.edits, plan.unread, marksOf(plan, nodes), ordersIn([...plan.decisions.values()])];
  // A step that is due before the next sweep sets its own timer.
  const isNear = plan.at !== undefined && plan.at < now + 60_000;
  return isNear || work.some((each) => each.length > 0) ? [toDisruption] : [];
}
