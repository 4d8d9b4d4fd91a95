import { type Machine, Machines } from "../../api/machine.ts";
import { isDeleting, timeOf } from "../../model/objects.ts";
import { iso } from "../../primitives/clock.ts";
import type { Step } from "../../runtime/step.ts";
import type { Tracked } from "./instance.ts";

type Moment = keyof NonNullable<Machine["status"]["deletion"]>;

export async function markOnce(step: Step, tracked: Tracked, moment: Moment): Promise<number> {
  return timeOf(tracked.machine.status.deletion?.[moment]) || mark(step, tracked, moment);
}

/** Until the Machine is deleted, a moment that a crash loses only makes the drain more patient, so they share a write. */
export async function mark(step: Step, tracked: Tracked, moment: Moment): Promise<number> {
  const now = iso(step.now());
  const deletion = { ...tracked.unwritten, [moment]: now };
  if (isDeleting(tracked.machine)) {
    tracked.machine = await step.control.patchStatus(Machines, tracked.machine, { deletion });
  } else tracked.unwritten = deletion;
  return timeOf(now);
}
