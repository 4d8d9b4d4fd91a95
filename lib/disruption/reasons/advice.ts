import type { Machine } from "../../api/machine.ts";
import { isAdvised } from "../../model/machine/facts.ts";
import { timeOf } from "../../model/objects.ts";
import type { Proposal, Reason } from "../proposal.ts";
import { isUrgent } from "../proposal.ts";
import { renew } from "./renewal.ts";
/** The machines with a notice that leaves time to launch first: a retirement, a reboot, or advice to rebalance. */
export const advice: Reason = (owner, view) => {
  const dueAt = (machine: Machine): number | undefined => (isAdvised(machine) ? 0 : undefined);
  const deadlineOf = ({ machine }: Proposal): number => timeOf(machine.status.interruption?.deadline);
  return renew(owner, view, { reason: "Advice", as: "Advised", dueAt, cannotWait: true }).sort(
    (a, b) => +isUrgent(b, view.now) - +isUrgent(a, view.now) || deadlineOf(a) - deadlineOf(b),
  );
};
