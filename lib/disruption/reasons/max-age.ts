import { millisOf } from "../../api/duration.ts";
import type { Machine } from "../../api/machine.ts";
import { launchedAt } from "../../model/machine/facts.ts";
import type { Reason } from "../proposal.ts";
import { renew } from "./renewal.ts";
/** The machines that are older than `maxAge`. */
export const maxAge: Reason = (owner, view) => {
  const age = millisOf(owner.policy.maxAge ?? "0");
  const dueAt = (machine: Machine): number | undefined => (age > 0 ? launchedAt(machine) + age : undefined);
  return renew(owner, view, { reason: "MaxAge", as: "MaxAge", dueAt });
};
