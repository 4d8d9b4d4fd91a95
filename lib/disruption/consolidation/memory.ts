import * as z from "zod";
import type { KubeObject } from "../../api/common.ts";
import type { Machine } from "../../api/machine.ts";
import type { Pod } from "../../kube/kinds.ts";
import { createdAt, isDeleting, timeOf } from "../../model/objects.ts";
import { digest } from "../../primitives/digest.ts";
import { isWorkload } from "../drain-plan.ts";

/** A Lease's annotations hold 256 KiB. */
const MOST_REMEMBERED = 8000;

const batch = z.object({
  /** Something has changed since it was last read. */
  isStale: z.boolean(),
  /** When it must be read again, though nothing has. */
  dueAt: z.number().optional(),
  /** Where its last search stopped. */
  from: z.number().optional(),
  load: z
    .object({ cpu: z.number(), memory: z.number(), since: z.number(), pauses: z.array(z.number()).optional() })
    .optional(),
});
export type Batch = z.infer<typeof batch>;

/** What the `consolidation` loop cannot read from anything else. It is kept in a Lease. */
export const memory = z.object({
  /** The cluster when the last pass over the batches began: a hash of all but its pods, and their resourceVersion. */
  fingerprint: z.string().default(""),
  podsVersion: z.string().default(""),
  batches: z.array(batch).default([]),
  /** The last step read a batch because it was due, so the next goes on with the pass. */
  wasDue: z.boolean().default(false),
  /** By a hash of each Machine's UID: a hash of its pods, and the second at which they last changed. */
  pods: z.record(z.string(), z.tuple([z.string(), z.number()])).default({}),
});
export type Memory = z.infer<typeof memory>;
export type Change = Memory["pods"][string];

const keyOf = ({ metadata }: KubeObject): string => digest(metadata.uid).slice(0, 8);

export const isDue = ({ dueAt = Number.POSITIVE_INFINITY }: Batch, now: number): boolean => dueAt <= now;

/** Those that fall due and those of the pass take turns, so that neither starves. */
export function nextBatch({ batches, wasDue }: Memory, now: number): number | undefined {
  const due = batches.filter((each) => isDue(each, now)).sort((a, b) => (a.dueAt ?? 0) - (b.dueAt ?? 0))[0];
  const stale = batches.find(({ isStale }) => isStale);
  const next = wasDue ? (stale ?? due) : (due ?? stale);
  return next && batches.indexOf(next);
}

/** Every batch is to be read again. */
export function withNewPass(before: Memory, count: number, fingerprint: string, podsVersion: string): Memory {
  const known = before.batches.length === count ? before.batches : [];
  const batches = Array.from({ length: count }, (_, i) => ({ ...known[i], isStale: true, from: undefined }));
  return { ...before, fingerprint, podsVersion, batches };
}

/** When the machine's pods last changed. A pod that has left shows only against the last look, so that counts from now. */
export function changeOf(known: Memory, machine: Machine, pods: Pod[], now: number): Change {
  const own = pods.filter(isWorkload);
  const hash = digest(String(own.map((pod) => [pod.metadata.uid, isDeleting(pod)]).sort())).slice(0, 4);
  const before = known.pods[keyOf(machine)];
  if (before?.[0] === hash) return before;
  const arrivals = own.map((pod) => timeOf(pod.status.startTime) || createdAt(pod));
  const at = before ? now : Math.min(now, Math.max(timeOf(machine.status.joinedAt), ...arrivals));
  return [hash, Math.ceil(at / 1000)];
}

/** With these changes, and without the Machines that are gone. */
export function withChanges(known: Memory, machines: Machine[], changes: Map<Machine, Change>): Memory {
  const entries = machines.flatMap((machine) => {
    const change = changes.get(machine) ?? known.pods[keyOf(machine)];
    return change ? [[keyOf(machine), change] as const] : [];
  });
  return { ...known, pods: Object.fromEntries(entries.slice(0, MOST_REMEMBERED)) };
}
