import type { Explanation } from "../conditions.ts";

/** A Machine that is not being deleted. */
export interface Occupant {
  name: string;
  uid: string;
  isReady: boolean;
  isUpdated: boolean;
  /** It has yet to serve for the first time. */
  isJoining: boolean;
  /** It is dead, or has been unhealthy for too long. */
  isBroken: boolean;
  /** It is broken and casts no vote, so waiting for its successor protects nothing, and keeps that from joining. */
  isLost: boolean;
  /** It is not paused, and whatever must guard its deletion is in place. */
  mayGo: boolean;
  /** How far the `disruption` loop has let its replacement come. */
  turn?: "InLine" | "Granted";
  /** Why it will never serve. */
  failure?: string;
  /** Why its versions do not suit the cluster. */
  skew?: string;
  /** It is joining, and nothing is known to keep it out but the members that are down. */
  isFit: boolean;
  state: string;
}

export interface Place {
  index: number;
  isWanted: boolean;
  /** The oldest first. */
  live: Occupant[];
  leaving: { name: string; isDown: boolean; hasServed: boolean; state: string }[];
}

export interface Rules {
  type: "RollingUpdate" | "OnDelete";
  /** Why no machine can be made. Then none is given up either. */
  cannotCreate?: Explanation;
  /** Why no healthy machine may be replaced. */
  cannotRoll?: Explanation;
  /** Why the `disruption` loop lets none be. */
  blocker?: Explanation;
}

/** What to do next, or with neither `create` nor `delete`, what is waited for. */
export interface Move extends Explanation {
  create?: number;
  delete?: Occupant;
  /** How the replacement that this move ends has turned out. */
  outcome?: "Succeeded" | "Failed";
}

const failed = (machine: Occupant, why: string): Move => ({
  reason: "ReplacementFailed",
  message: `removing ${machine.name}: ${why}`,
  delete: machine,
  outcome: "Failed",
});

/** The deletion that ends a replacement, one way or the other. */
function conclusionOf({ live }: Place): Move | undefined {
  const [oldest, newest] = [live.at(0), live.at(-1)];
  if (!oldest || !newest) return undefined;
  if (newest.failure) return failed(newest, newest.failure);
  const isNeedless = oldest !== newest && oldest.isReady && oldest.isUpdated;
  if (!newest.isUpdated && (newest.isJoining || isNeedless)) {
    return { reason: "ReplacementCancelled", message: `removing ${newest.name}, which is outdated`, delete: newest };
  }
  if (oldest === newest) return undefined;
  if (newest.isBroken) return failed(newest, newest.state);
  const message = `removing ${oldest.name}, since ${newest.name} serves in its place`;
  return newest.isReady ? { reason: "RemovingOldMachine", message, delete: oldest, outcome: "Succeeded" } : undefined;
}

const isChanging = ({ live, leaving }: Place): boolean => live.length + leaving.length > 1;
const isEmpty = ({ isWanted, live }: Place): boolean => isWanted && live.length === 0;
const isVacant = (place: Place): boolean => isEmpty(place) && place.leaving.every(({ isDown }) => isDown);
const holdsOnly = (is: (machine: Occupant) => boolean) => (place: Place) =>
  place.live.length === 1 && place.live.every((machine) => is(machine) && machine.mayGo);

const replace = ({ index, live: [old] }: Place, why: string): Move => ({
  reason: old ? "Replacing" : "FillingIndex",
  message: old ? `replacing ${old.name} at index ${index}, which is ${why}` : `making a machine for index ${index}`,
  create: index,
});

/** A place that has lost its voter does not wait for another's drain, since the drain may be waiting for that voter. */
function repairOf(places: Place[], { type }: Rules): Move | undefined {
  if (places.some(({ live }) => live.some(({ isJoining }) => isJoining))) return undefined;
  const isBusy = places.some((place) => isChanging(place) || place.leaving.some(({ hasServed }) => !hasServed));
  const isLost = holdsOnly((machine) => type === "RollingUpdate" && machine.isLost);
  const isBroken = holdsOnly((machine) => type === "RollingUpdate" && machine.isBroken);
  const urgent = places.find(isVacant) ?? places.find(isLost);
  const place = urgent ?? (isBusy ? undefined : (places.find(isEmpty) ?? places.find(isBroken)));
  return place && replace(place, "broken");
}

/** A dead machine may yet be brought back by hand, so it is given up only for one that is fit to join. */
function lossOf(places: Place[], { type }: Rules): Move | undefined {
  const live = places.flatMap((place) => place.live);
  const lost = live.find(({ isLost, mayGo }) => isLost && mayGo);
  if (!lost || type !== "RollingUpdate" || !live.some(({ isFit }) => isFit)) return undefined;
  return { reason: "RemovingDeadMachine", message: `removing ${lost.name}: ${lost.state}`, delete: lost };
}

export const WAITING_FOR_TURN = "WaitingForTurn";

const waitForTurn = (name: string, { blocker }: Rules): Explanation =>
  blocker ?? { reason: WAITING_FOR_TURN, message: `waiting for ${name} to be granted its disruption` };

function waitOf(places: Place[]): Explanation | undefined {
  const live = places.flatMap((place) => place.live);
  const joining = live.find(({ isJoining }) => isJoining);
  if (joining) return { reason: "WaitingForReplacement", message: `waiting for ${joining.name}: ${joining.state}` };
  const [leaving] = places.flatMap((place) => place.leaving);
  if (leaving) return { reason: "WaitingForRemoval", message: `waiting for ${leaving.name} to go: ${leaving.state}` };
  const unready = live.find(({ isReady }) => !isReady);
  return unready && { reason: "MachineNotReady", message: `${unready.name} is not Ready: ${unready.state}` };
}

/** The serving machine whose deletion would end a replacement, and needs a grant. It needs none if a repair waits for it. */
export function awaitingGrant(places: Place[]): Occupant | undefined {
  if (places.some((place) => isEmpty(place) || place.live.some(({ isBroken }) => isBroken))) return undefined;
  return places.map((place) => conclusionOf(place)?.delete).find((machine) => machine?.mayGo && machine.isReady);
}

/** The one thing to do or to wait for. There is none once the set is as it should be. */
export function nextMove(places: Place[], rules: Rules): Move | undefined {
  const asking = awaitingGrant(places);
  const mayDelete = (machine: Occupant): boolean => machine.mayGo && (machine !== asking || machine.turn === "Granted");
  const conclusion = places.map(conclusionOf).find((move) => move?.delete && mayDelete(move.delete));
  if (conclusion) return conclusion;

  const repair = repairOf(places, rules) ?? lossOf(places, rules);
  if (repair) return rules.cannotCreate ?? repair;
  const wait = waitOf(places);
  if (wait) return wait;
  if (asking) return waitForTurn(asking.name, rules);

  const isOutdated = ({ isUpdated }: Occupant): boolean => rules.type === "RollingUpdate" && !isUpdated;
  const outdated = places.some(isChanging) ? [] : places.filter(holdsOnly(isOutdated));
  const next = outdated.find(holdsOnly(({ turn }) => turn !== undefined));
  if (outdated.length > 0) {
    const move = next ? replace(next, "outdated") : waitForTurn("an outdated machine", rules);
    return rules.cannotCreate ?? rules.cannotRoll ?? move;
  }
  const held = places.find((place) => isChanging(place) || place.live.some(isOutdated));
  return held && { reason: "MachineHeld", message: `a Machine at index ${held.index} is paused, or has no etcd hook` };
}
