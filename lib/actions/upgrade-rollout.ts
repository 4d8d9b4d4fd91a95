import pMap from "p-map";
import type { Kind } from "../api/common.ts";
import { type Machine, Machines } from "../api/machine.ts";
import { ANNOTATION } from "../api/names.ts";
import type { RolloutStatus } from "../api/upgrade-status.ts";
import { PARALLEL } from "../kube/client.ts";
import { isSameJson } from "../kube/merge-patch.ts";
import { assignmentOf, ownRequestOf, type Upgradable } from "../model/upgrade/facts.ts";
import type { RolloutPlan } from "../model/upgrade/rollout.ts";
import type { Step } from "../runtime/step.ts";
import { mirror, mirrorPatchFor, record } from "./upgrade-status.ts";
import { soon, toDisruption, toUpgrade } from "./wakes.ts";

type Owner = Upgradable<RolloutStatus>;

/** False for all that never had a request, or whose last one is over: their Machines need not even be read. */
export const hasRequest = (owner: Owner): boolean =>
  ownRequestOf(owner) !== undefined || owner.status.upgrade?.request !== undefined;

export const isDue = (owner: Owner, { status, assignments }: RolloutPlan): boolean =>
  assignments.length > 0 || !isSameJson(owner.status.upgrade, status) || mirrorPatchFor(owner) !== undefined;

/** What a rollout reads of a Machine, or false while upgrades have nothing to do with it. */
export function rolloutFingerprintOf(machine: Machine): unknown {
  const { upgrade, phase } = machine.status;
  const requests = [ownRequestOf(machine), assignmentOf(machine)];
  if (!upgrade && requests.every((request) => request === undefined)) return false;
  const hasEnded = upgrade?.state === "Done" || upgrade?.state === "Failed" || upgrade?.state === "Cancelled";
  return [requests[0], phase, hasEnded && [upgrade.request, upgrade.state]];
}

/** Resolves to the owner. */
export async function actOnRollout<T extends Owner>(
  step: Step,
  kind: Kind<T>,
  owner: T,
  plan: RolloutPlan,
): Promise<T> {
  const written = plan.status ? await record(step, kind, owner, plan.status) : owner;
  await pMap(
    plan.assignments,
    async ({ machine, request = null }) => {
      await step.control.patch(Machines, machine, {
        metadata: { annotations: { [ANNOTATION.upgradeAssigned]: request } },
      });
      step.wake(toUpgrade(machine));
    },
    PARALLEL,
  );
  if (plan.waiting.length > 0 && !plan.hold) step.wake(soon(toDisruption, plan.waiting.length));
  return mirror(step, kind, written);
}
