import { holding } from "../../model/conditions.ts";
import { placesOf } from "../../model/control-plane/occupants.ts";
import { awaitingGrant } from "../../model/control-plane/strategy.ts";
import { isActive } from "../../model/control-plane/view.ts";
import { isAdvised } from "../../model/machine/facts.ts";
import { nameOf } from "../../model/objects.ts";
import type { Proposal, Reason } from "../proposal.ts";
import { awaitingMachines, awaitingSuccessor } from "../proposal.ts";
import { controlPlaneIn } from "../view.ts";
/** The control plane's machines that are outdated or advised. Its own loop keeps the quorum, whatever is granted. */
export const controlPlaneUpdate: Reason = (owner, cluster) => {
  const { controlPlane: set } = owner;
  if (!set || !isActive(set)) return [];
  const view = controlPlaneIn(set, cluster);
  const places = placesOf(view);
  const asking = awaitingGrant(places);
  const isRolling = set.spec.strategy.type === "RollingUpdate";
  const degraded = holding(set, "Degraded");
  const blocker = owner.closed ?? (degraded && awaitingMachines(degraded.message));

  return places.flatMap(({ live }) =>
    live.flatMap((occupant, age): Proposal[] => {
      const isOutdated = isRolling && age === 0 && !occupant.isUpdated && !occupant.isJoining && !occupant.isBroken;
      const machine = owner.staying.find((each) => nameOf(each) === occupant.name);
      if (!machine || !(occupant === asking || (isOutdated && occupant.mayGo))) return [];
      const other = live.findLast((each) => each !== occupant);
      return [
        {
          // One member changes at a time, so a replacement that is all but done stands in the way of another's notice.
          reason: (occupant === asking ? owner.staying : [machine]).some(isAdvised) ? "Advice" : "Rollout",
          owner,
          machine,
          action: { is: "ReplaceMember" },
          successor: other && { name: other.name },
          blocker,
          unready: occupant === asking ? undefined : awaitingSuccessor(other?.name),
        },
      ];
    }),
  );
};
