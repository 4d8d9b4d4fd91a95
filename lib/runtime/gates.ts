import type { Kind, KubeObject } from "../api/common.ts";
import type { Gate, Interest } from "./loop.ts";

/** The interest that keeps a gate's resources watched, even if no loop that is on cares for their changes. */
export const keeperOf = ({ onlyWith }: Interest): Interest[] =>
  onlyWith
    ? [{ kind: onlyWith.kind, side: "control", mayBeAbsent: true, fingerprint: () => null, wakes: () => [] }]
    : [];

export interface Gates {
  /** Is told of every object that the cluster's watches deliver. */
  see(kind: Kind, object: KubeObject, isDeleted: boolean): void;
  admits(interest: Interest): boolean;
  /** Calls `begin` each time that one of the interests comes to be admitted. Its signal aborts when none is. */
  whileAdmitted(interests: Interest[], signal: AbortSignal, begin: (until: AbortSignal) => void): void;
}

export function createGates(all: Interest[]): Gates {
  const openers = new Map<Gate, Set<string>>(all.flatMap(({ onlyWith }) => (onlyWith ? [[onlyWith, new Set()]] : [])));
  const reviews: (() => void)[] = [];
  const admits = ({ onlyWith }: Interest): boolean => !onlyWith || Boolean(openers.get(onlyWith)?.size);

  return {
    admits,
    see(kind, object, isDeleted) {
      for (const [gate, uids] of openers) {
        if (gate.kind.plural !== kind.plural) continue;
        if (!isDeleted && gate.opens(object)) uids.add(object.metadata.uid);
        else uids.delete(object.metadata.uid);
        for (const review of reviews) review();
      }
    },
    whileAdmitted(interests, signal, begin) {
      let running: AbortController | undefined;
      const review = (): void => {
        const isWanted = !signal.aborted && interests.some(admits);
        if (isWanted === (running !== undefined)) return;
        running?.abort();
        running = isWanted ? new AbortController() : undefined;
        if (running) begin(running.signal);
      };
      reviews.push(review);
      signal.addEventListener("abort", review);
      review();
    },
  };
}
