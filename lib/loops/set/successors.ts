import type { Machine } from "../../api/machine.ts";
import { ANNOTATION } from "../../api/names.ts";
import { isBound, isDoomed, isPressing, isUnhealthy } from "../../model/machine/facts.ts";
import { createdAt, isFlagged, timeOf } from "../../model/objects.ts";
import type { Membership } from "../../model/set/members.ts";
import { reasonOf } from "../../model/set/members.ts";
import type { Deletion } from "./changes.ts";
import type { SetView } from "./view.ts";
import { isHalted } from "./view.ts";
/** The successors that will never take their predecessors' places. Deleting one costs its predecessor nothing. */
export function uselessSuccessors(view: SetView, own: Membership, scaledDown: Machine[]): Deletion[] {
  const { set, now } = view;
  const { launch } = set.status;
  const unwanted = new Set(scaledDown);

  function isUseless(predecessor: Machine, successor: Machine): boolean {
    if (isDoomed(successor) || (isPressing(successor, now) && !isPressing(predecessor, now))) return true;
    if (isHalted(view) && reasonOf(successor) !== "Advised") return false;
    if (isBound(successor)) return isUnhealthy(successor) && !isUnhealthy(predecessor);
    const foundNoSpot = reasonOf(successor) === "ReturnToSpot" && timeOf(launch?.noSpotAt) >= createdAt(successor);
    // It would hold the surge that the rollout needs, and the new template may be the cure.
    const blocksRollout = isFlagged(set, ANNOTATION.superseded) && launch?.error !== undefined;
    return foundNoSpot || (blocksRollout && !isPressing(predecessor, now));
  }
  return own.successors.flatMap(({ predecessor, successor: machine }) => {
    if (unwanted.has(predecessor)) return [{ machine, reason: "ScaleDown" }];
    return isUseless(predecessor, machine) ? [{ machine, reason: "Abandoned" }] : [];
  });
}
