import {
  type InterruptionKind,
  interruptionKind,
  isWarning,
  type Machine,
  Machines,
  providerOf,
} from "../api/machine.ts";
import type { Notice } from "../drivers/contract.ts";
import { hasStatus } from "../kube/errors.ts";
import { heeds, isWarned, setNameOf } from "../model/machine/facts.ts";
import { isDeleting, isReleased, nameOf, timeOf } from "../model/objects.ts";
import { iso } from "../primitives/clock.ts";
import type { Wake } from "../runtime/keys.ts";
import type { Step } from "../runtime/step.ts";
import { announce } from "./status.ts";
import { soon, toMachine, toOwnerOf, toReplacement } from "./wakes.ts";

/**
 * In a storm, the replacements get the API server first: one step serves a second's warnings, and a drain starts when its
 * replacement is requested, or after this long. Only while the deadline leaves ample time.
 */
const HEAD_START_MS = 8000;
const AMPLE_MS = 100_000;

/** A notice replaces only a milder one, so repeats and late arrivals change nothing. One that is ignored is mildest. */
export function isNews(machine: Machine, notice: Notice): boolean {
  const known = machine.status.interruption;
  if (!known) return true;
  const gravity = (kind: InterruptionKind): number =>
    interruptionKind.options.indexOf(kind) + (heeds(machine, kind) ? interruptionKind.options.length : 0);
  if (notice.kind !== known.kind) return gravity(notice.kind) > gravity(known.kind);
  return isWarned(machine) && notice.deadline !== undefined && notice.deadline < timeOf(known.deadline);
}

/** The key that replaces a set's Machine on this notice, if it is a warning. */
export function replacementFor(machine: Machine, { kind }: Notice): Wake | undefined {
  const set = setNameOf(machine);
  const isDue = set !== undefined && isWarning(kind) && !isDeleting(machine) && !isReleased(machine);
  return isDue ? toReplacement(set, providerOf(machine.spec)) : undefined;
}

interface Circumstances {
  isOneOfMany?: boolean;
  /** The caller runs the step of `replacementFor` itself. */
  isReplacedByCaller?: boolean;
}

/** Writes a notice on its Machine, and wakes it and its owner even if it was known: an earlier try may have died. */
export async function recordNotice(
  step: Step,
  machine: Machine,
  notice: Notice,
  given: Circumstances = {},
): Promise<void> {
  if (isReleased(machine)) return;
  // Drover's own termination is no interruption.
  const isExpected = isDeleting(machine) && machine.status.deletion?.drainedAt !== undefined;
  if (!isExpected && isNews(machine, notice)) {
    const { kind, instanceId, cause } = notice;
    const deadline = notice.deadline === undefined ? null : iso(notice.deadline);
    const interruption = { kind, noticedAt: iso(step.now()), deadline, cause: cause?.slice(0, 500) ?? null };
    try {
      await step.control.patchStatus(Machines, machine, { interruption });
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
      const fresh = await step.control.get(Machines, nameOf(machine));
      return fresh?.metadata.uid === machine.metadata.uid ? recordNotice(step, fresh, notice, given) : undefined;
    }
    const message = `${kind} for ${instanceId}${deadline ? `, due at ${deadline}` : ""}`;
    step.log.info("notice recorded", { machine: nameOf(machine), kind, instanceId });
    if (!isDeleting(machine)) {
      step.report({ kind: Machines, object: machine, type: "Warning", reason: kind, message });
      announce(step, "Machine Interrupted", machine, { reason: kind, message, providerID: machine.spec.providerID });
    }
  }
  const mayWait = given.isOneOfMany && (notice.deadline ?? 0) > step.now() + AMPLE_MS;
  const replacement = replacementFor(machine, notice);
  const owners = isDeleting(machine) ? [] : toOwnerOf(machine);
  if (!replacement || !given.isReplacedByCaller)
    step.wake(...(replacement ? [replacement] : owners).map((wake) => (mayWait ? soon(wake) : wake)));
  step.wake({ ...toMachine(machine), isPaced: false, at: mayWait ? step.now() + HEAD_START_MS : undefined });
}
