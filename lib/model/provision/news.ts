import type { SchedulingPod } from "../../kube/scheduling.ts";
import { digest } from "../../primitives/digest.ts";
import type { PodGroup } from "../../scheduling/shape.ts";
import { createdAt } from "../objects.ts";
import { needsMachine } from "./demand.ts";
import type { Memory } from "./memory.ts";
import type { Verdict } from "./verdicts.ts";

const MOST_OF_A_SHAPE = 25;
const MOST_A_STEP = 50;
const MOST_IN_ALL = 1000;
/** An Event lasts an hour, so a pod that is still pending is told again. */
const RETELL_MS = 3_000_000;

const short = (text: string): string => digest(text).slice(0, 8);

export interface News {
  events: { pod: SchedulingPod; verdict: Verdict }[];
  told: Memory["told"];
  /** There is more to tell than one step may. */
  hasMore: boolean;
}

/**
 * The oldest pods of each shape are told what has changed. Pods of a shape trade places all the time, so one hears of
 * another machine only when the one that it was told of is no longer `starting`.
 */
export function newsFor(
  pending: PodGroup[],
  verdicts: Map<SchedulingPod, Verdict>,
  known: { told: Memory["told"]; starting: string[]; now: number },
): News {
  const starting = new Set(known.starting.map(short));
  // Pods of one second have no order, so those that have been told keep their places.
  const isTold = (pod: SchedulingPod): boolean => short(pod.metadata.uid) in known.told;
  const queues = pending
    .map(({ pods }) => pods.filter(needsMachine))
    .map((pods) => [...pods.filter(isTold), ...pods.filter((pod) => !isTold(pod))]);
  const audience = Array.from({ length: MOST_OF_A_SHAPE }, (_, i) => queues.flatMap((pods) => pods[i] ?? []))
    .flat()
    .slice(0, MOST_IN_ALL);

  const news: News = { events: [], told: {}, hasMore: false };
  for (const pod of audience) {
    const [id, verdict] = [short(pod.metadata.uid), verdicts.get(pod)];
    const before = known.told[id];
    if (before) news.told[id] = before;
    if (!verdict || verdict.reason === "NodeHasRoom") continue;
    const isComing = verdict.reason === "MachineComing";
    // A message may hold figures that change with every purchase, so only the reasons count.
    const causes = [verdict.reason, verdict.pools?.map(({ pool, reason }) => [pool, reason]) ?? verdict.message];
    const round = Math.floor((known.now - createdAt(pod)) / RETELL_MS);
    const gist = short(isComing ? (verdict.machine ?? "") : JSON.stringify([causes, round]));
    if (gist === before || (isComing && starting.has(before ?? ""))) continue;
    news.hasMore = news.events.length === MOST_A_STEP;
    if (news.hasMore) continue;
    news.events.push({ pod, verdict });
    news.told[id] = gist;
  }
  return news;
}
