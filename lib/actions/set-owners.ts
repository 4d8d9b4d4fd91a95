import type { Kind } from "../api/common.ts";
import type { MachineClass } from "../api/machine-class.ts";
import { MachineClasses } from "../api/machine-class.ts";
import type { MachineSet } from "../api/machine-set.ts";
import { MachineSets } from "../api/machine-set.ts";
import { ANNOTATION } from "../api/names.ts";
import type { JsonObject } from "../kube/merge-patch.ts";
import { mergePatchBetween } from "../kube/merge-patch.ts";
import { finding, observed, stalledBy } from "../model/conditions.ts";
import { classRefOf } from "../model/deployment/sets.ts";
import {
  annotationOf,
  controllerOf,
  isDeleting,
  isOrphaning,
  isOwnedBy,
  nameOf,
  referenceTo,
} from "../model/objects.ts";
import type { SetOwner } from "../model/set/owner.ts";
import type { Outcome, Step } from "../runtime/step.ts";
import { DONE } from "../runtime/step.ts";
import { adopt, hold, release } from "./ownership.ts";
import { writeStatus } from "./status.ts";
import { toClass, toSet } from "./wakes.ts";

// What a deployment and a pool both do, as the owners of a set for each revision.

/** A set that was restored, or left by `--cascade=orphan`, still carries the name of its owner. */
export const isStray = (set: MachineSet): boolean =>
  !controllerOf(set) && !isDeleting(set) && annotationOf(set, ANNOTATION.templateHash) !== undefined;

export function adoptStrays(step: Step, kind: Kind, owner: SetOwner, sets: MachineSet[]): Promise<MachineSet[]> {
  const reference = referenceTo(kind, owner);
  return Promise.all(
    sets.map((set) => (isStray(set) && !isDeleting(owner) ? adopt(step.control, MachineSets, set, reference) : set)),
  );
}

/** The patch that makes an owner's own class say what its template does. */
export function inlinePatchFor({ spec }: SetOwner, found: MachineClass): JsonObject | undefined {
  const inline = spec.template.spec.class;
  return inline && mergePatchBetween({ spec: found.spec }, { spec: inline });
}

export async function readClass(step: Step, kind: Kind, owner: SetOwner): Promise<MachineClass | undefined> {
  const { name, provider } = classRefOf(owner);
  const found = await step.control.get(MachineClasses, name);
  const inline = owner.spec.template.spec.class;
  const patch = found && inlinePatchFor(owner, found);
  if (!inline || (found && !patch)) return found;

  step.wake(toClass(name, provider));
  if (found && patch) return step.control.patch(MachineClasses, found, patch);
  const metadata = {
    name,
    ownerReferences: [{ ...referenceTo(kind, owner), blockOwnerDeletion: false }],
  };
  return step.control.create(MachineClasses, { metadata, spec: inline });
}

/** A deleted owner deletes its sets, and stays until they are gone, for they read its deletionPolicy. */
export async function dissolve<T extends SetOwner>(
  step: Step,
  kind: Kind<T>,
  owner: T,
  labelled: MachineSet[],
): Promise<Outcome> {
  if (isOrphaning(owner)) return { every: 5000 };
  const sets = labelled.filter((set) => isOwnedBy(set, owner));
  if (sets.length === 0) {
    await release(step.control, kind, owner);
    const { name, provider } = classRefOf(owner);
    step.wake(toClass(name, provider));
    return DONE;
  }
  for (const set of sets.filter((each) => !isDeleting(each))) {
    await step.control.delete(MachineSets, await hold(step.control, MachineSets, set));
    step.wake(toSet(nameOf(set)));
  }
  const findings = [finding("Ready", false, "Deleting", "waiting for its sets to go"), stalledBy(undefined)];
  await writeStatus(step, kind, owner, {
    ...owner.status,
    ...observed(owner, findings, step.now()),
  });
  return DONE;
}
