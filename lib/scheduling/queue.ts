import { remembered } from "../primitives/lists.ts";
import { addTo, type Host, hasRoom } from "./fit.ts";
import type { NodeGroup, Option } from "./node-groups.ts";
import type { Pod } from "./pods.ts";
import type { Workload } from "./workloads.ts";

/** Pods of one workload that are next to each other in line. */
export interface Run {
  workload: Workload;
  left: number;
}

/** A run's place in the line of one group. The line starts with a link that has no run. */
export interface Link {
  run?: Run;
  next?: Link;
}

/** What a machine would take from the line. */
export interface Trial {
  option: Option;
  /** One entry for each pod. */
  taken: Run[];
  worth: number;
  steps: number;
}

/** Each workload evenly from the first place to the last, so that any stretch of the line is a sample of the whole. */
export function blended(workloads: Workload[]): Run[] {
  const GOLDEN = 0.618034;
  return workloads
    .flatMap((workload, w) =>
      Array.from({ length: workload.count }, (_, i) => ({
        at: (i + ((0.5 + w * GOLDEN) % 1)) / workload.count,
        workload,
      })),
    )
    .sort((a, b) => a.at - b.at)
    .map(({ workload }) => ({ workload, left: 1 }));
}

export const inOrder = (workloads: Workload[]): Run[] =>
  workloads.map((workload) => ({ workload, left: workload.count }));

export function linesOf(runs: Run[]): Map<NodeGroup, Link> {
  const lines = new Map<NodeGroup, Link>();
  for (const run of runs.toReversed()) {
    for (const group of run.workload.groups) {
      const start = remembered(lines, group, (): Link => ({}));
      start.next = { run, next: start.next };
    }
  }
  return lines;
}

function isCrowded({ counts }: Host, { rules: { onNode } }: Pod): boolean {
  for (const { counter, max } of onNode) {
    if (counter.inTrial > max || (counts.size > 0 && counter.inTrial + (counts.get(counter) ?? 0) > max)) return true;
  }
  return false;
}

/** Takes what fits from the front of the line, until it has passed over `patience` runs. */
export function tryOption(option: Option, start: Host, line: Link, patience: number): Trial {
  const used = start.used.slice();
  const taken: Run[] = [];
  let total = 0;
  let passed = 0;
  for (let last = line, link = line.next; link?.run && passed < patience; link = link.next) {
    const { run } = link;
    if (run.left === 0) {
      last.next = link.next;
      continue;
    }
    last = link;
    const { pod, worth } = run.workload;
    let left = run.left;
    for (; left > 0 && hasRoom(option.room, used, pod.requests) && !isCrowded(start, pod); left--) {
      addTo(used, pod.requests);
      for (const counter of pod.counters) counter.inTrial++;
      taken.push(run);
      total += worth;
    }
    if (left > 0) passed++;
  }
  for (const { workload } of taken) for (const counter of workload.pod.counters) counter.inTrial = 0;
  return { option, taken, worth: total, steps: 8 + passed + 2 * taken.length };
}
