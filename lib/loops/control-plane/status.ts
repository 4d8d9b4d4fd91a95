import type { ControlPlaneMachineSet } from "../../api/control-plane-machine-set.ts";
import { type Explanation, type Finding, finding, observed, stalledBy } from "../../model/conditions.ts";
import { skewIn } from "../../model/control-plane/failures.ts";
import { judgeEtcd } from "../../model/control-plane/membership.ts";
import type { Plan } from "../../model/control-plane/plan.ts";
import { isUpdated } from "../../model/control-plane/template.ts";
import { isActive, managesEtcd, type View } from "../../model/control-plane/view.ts";
import { isReady } from "../../model/machine/facts.ts";
import { rolloutFindings } from "../../model/upgrade/findings.ts";
import { sum } from "../../primitives/lists.ts";

const explained = (type: string, holds: boolean, { reason, message }: Explanation): Finding =>
  finding(type, holds, reason, message);

function countsOf(view: View) {
  const { seats } = view;
  return {
    replicas: sum(seats, ({ live }) => live.length),
    readyReplicas: sum(seats, ({ live }) => live.filter(isReady).length),
    updatedReplicas: sum(
      seats,
      (seat) => seat.live.filter((each) => isReady(each) && isUpdated(view, seat, each)).length,
    ),
    unavailableReplicas: seats.filter(({ domain, live }) => domain && !live.some(isReady)).length,
  };
}

function progressOf({ set }: View, { move, degraded }: Plan, outdated: number): Finding {
  if (degraded) return finding("Progressing", false, "Degraded");
  if (!isActive(set)) {
    const what = move ? `an Active set would now be ${move.message}` : "an Active set would replace no machine";
    const isAction = !move || move.create !== undefined || move.delete !== undefined;
    return finding("Progressing", false, "Inactive", isAction ? what : move.message);
  }
  const detail = set.status.etcd?.setback ?? set.status.etcd?.waiting;
  if (move && detail && move.create === undefined && !move.delete) {
    return finding("Progressing", true, move.reason, `${move.message}; etcd: ${detail.message}`);
  }
  if (move) return explained("Progressing", true, move);
  return outdated > 0
    ? finding("Progressing", false, "WaitingForDeletion", `${outdated} outdated: delete a Machine to replace it`)
    : finding("Progressing", false, "UpToDate", "every machine is up to date");
}

export function statusOf(view: View, plan: Plan): ControlPlaneMachineSet["status"] {
  const { set, machines, classProblem, snapshot, now } = view;
  const { degraded, move } = plan;
  const counts = countsOf(view);
  const serving = set.spec.replicas - counts.unavailableReplicas;
  const hasMajority = serving > set.spec.replicas / 2;
  const etcd = managesEtcd(set) && isActive(set) ? judgeEtcd(set.status.etcd, machines) : undefined;
  const progress = progressOf(view, plan, counts.readyReplicas - counts.updatedReplicas);

  const unresolved = snapshot ? undefined : { reason: "WaitingForClass", message: "the class is not resolved yet" };
  const adopting = plan.patches.length > 0 ? { reason: "Updating", message: "" } : undefined;
  const upgrade = rolloutFindings(plan.upgrade.status);
  const stalled =
    degraded ??
    classProblem ??
    (etcd?.needsAPerson ? etcd.trouble : undefined) ??
    upgrade.stalled ??
    skewIn(plan.failures);
  const unready = stalled ?? upgrade.unready ?? (move && progress) ?? etcd?.trouble ?? unresolved ?? adopting;
  const findings = [
    unready ? explained("Ready", false, unready) : finding("Ready", true, "Ready", "every index has a Ready machine"),
    finding("Available", hasMajority, hasMajority ? "MajorityReady" : "MajorityNotReady"),
    progress,
    degraded ? explained("Degraded", true, degraded) : finding("Degraded", false, "NotDegraded"),
    ...(etcd ? [explained("EtcdHealthy", !etcd.trouble, etcd.trouble ?? { reason: "Healthy", message: "" })] : []),
    ...(upgrade.upgrading ? [upgrade.upgrading] : []),
    stalledBy(stalled),
  ];
  return { ...set.status, ...counts, ...observed(set, findings, now), failedReplacements: plan.failures };
}
