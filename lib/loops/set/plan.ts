import { scaleDownHold } from "../../model/autoscaler.ts";
import type { Explanation } from "../../model/conditions.ts";
import { availableAt } from "../../model/machine/facts.ts";
import { nameOf, nextOf } from "../../model/objects.ts";
import { isPooled } from "../../model/pool/members.ts";
import type { Membership } from "../../model/set/members.ts";
import { membershipOf } from "../../model/set/members.ts";
import { atSize } from "../../model/set/scale-down.ts";
import type { Creation, Deletion } from "./changes.ts";
import { planLost } from "./lost.ts";
import { planGivingUp, withPurchases } from "./purchases.ts";
import type { Repairs } from "./repairs.ts";
import { planRepairs } from "./repairs.ts";
import { uselessSuccessors } from "./successors.ts";
import type { SetView } from "./view.ts";
import { isHalted, mayCreate } from "./view.ts";
/** What one step creates or deletes, so that it ends well within its deadline. */
export const CHUNK = 1000;

export interface SetPlan {
  own: Membership;
  create: Creation[];
  delete: Deletion[];
  repairs: Repairs;
  /** Why it keeps more machines than `replicas`. */
  heldAtSize?: Explanation;
  at?: number;
}

/** Keeps the count: replaces what is lost or broken, and adds or removes machines until there are `replicas`. */
export function planSet(view: SetView): SetPlan {
  const { set, deployment, machines, now } = view;
  const own = membershipOf(set, machines);
  const { staying, surplus } = atSize(set, own, now, view.losses);
  const heldAtSize = deployment ? undefined : scaleDownHold(set, own.size, view.hasOlderCRD);
  const extra = isHalted(view) || heldAtSize ? [] : surplus;
  const missing = set.spec.replicas - own.size;

  const repairs = planRepairs(view, own, staying);
  const isBought = isPooled(set);
  const lost = planLost(view, own, isBought ? own.lost.length : missing);
  const givenUp = isBought ? planGivingUp(view, own) : undefined;
  // A set that already has more than it should replaces nothing: it only shrinks.
  const repaired = repairs.create.slice(0, Math.max(0, repairs.create.length + missing + extra.length));
  const replacements = isBought ? withPurchases(view, [...lost.create, ...repaired]) : [...lost.create, ...repaired];
  // What a slow step left undone counts, so that no backlog builds up ahead of the next replacement.
  const room = Math.min(missing - lost.create.length, CHUNK - own.reserved.length);
  const growth = Array.from({ length: isHalted(view) || set.spec.shrinking ? 0 : room }, () => ({}));

  // A machine stays until its replacement is on record.
  const postponed = new Set(replacements.slice(CHUNK).map(({ replaces }) => replaces));
  const deletions = [
    ...(givenUp?.delete.slice(0, CHUNK) ?? []),
    ...[...lost.delete, ...repairs.delete].filter(({ machine }) => !postponed.has(nameOf(machine))),
    ...uselessSuccessors(view, own, extra),
    ...extra.slice(0, CHUNK).map((machine) => ({ machine, reason: "ScaleDown" })),
  ];
  return {
    own,
    create: mayCreate(view) ? [...replacements, ...growth].slice(0, CHUNK) : [],
    delete: [...new Map(deletions.map((each) => [each.machine, each])).values()],
    repairs,
    heldAtSize,
    at: nextOf(now, [
      lost.at,
      repairs.at,
      givenUp?.at,
      ...machines.map((each) => availableAt(each, set.spec.minReadySeconds)),
    ]),
  };
}
