import type { Host } from "./host.ts";
import { type Incoming, type Readable, readBatch, sendOrFail } from "./inbox.ts";
import { CORE_QUEUE, groupOf, type Key, type WorkMessage, workMessage } from "./keys.ts";
import { createStepRunner, type Run, type RunnerOptions } from "./run-step.ts";

/** Kept from the invocation's time, to send wake-ups and events after a step that used all of its own. */
export const RESERVE_MS = 4000;
const SLOW_BATCH_MS = 300;

/** Runs a batch, and resolves to the ids of the messages that must come again. */
export type BatchRunner = (batch: Incoming[], remainingMs: number) => Promise<string[]>;

export function createRunner(options: RunnerOptions): BatchRunner {
  const { host, driver } = options;
  const { clock } = host;
  const run = createStepRunner(options);

  return async (batch, remainingMs) => {
    const deadline = clock.now() + remainingMs - RESERVE_MS;
    const { readable, failed } = await readBatch(host, batch, workMessage);
    const groups = new Map<string, [Readable<WorkMessage>, ...Readable<WorkMessage>[]]>();
    for (const incoming of readable) {
      const group = groupOf(incoming.message);
      groups.set(group, [incoming, ...(groups.get(group) ?? [])]);
    }

    const early = earlyAcknowledger(host, driver?.name ?? CORE_QUEUE, groups.size);
    const failures = await Promise.all(
      [...groups.values()].map(async (equals) => {
        const attempt = Math.min(...equals.map(({ message }) => message.attempt ?? 0));
        const [messages, afterwards] = await run(equals[0].message, { failures: attempt, deadline });
        const ids = await sendOrFail(host, messages, equals);
        await afterwards?.();
        early.finished(ids.length === 0 ? equals : []);
        return ids;
      }),
    );
    await early.settle();
    return [...failed, ...failures.flat()];
  };
}

/** Runs a key's step in this process, beside the caller. It may be a twin of the one that its queue delivers. */
export type RunHere = (key: Key, work: Run["work"]) => void;

/** Lets the handler of another queue run the steps that its messages call for, ahead of all that waits in theirs. */
export function runningHere(
  options: RunnerOptions,
  handle: (batch: Incoming[], remainingMs: number, runHere: RunHere) => Promise<string[]>,
): BatchRunner {
  const { host } = options;
  const run = createStepRunner(options);
  return async (batch, remainingMs) => {
    const deadline = host.clock.now() + remainingMs - RESERVE_MS;
    const running: Promise<string[]>[] = [];
    async function runAndSend(key: Key, work: Run["work"]): Promise<string[]> {
      const [messages, afterwards] = await run(key, { failures: 0, deadline, work });
      const failed = await sendOrFail(host, messages, batch);
      await afterwards?.();
      return failed;
    }
    const runHere: RunHere = (key, work) => void running.push(runAndSend(key, work));
    const failed = await handle(batch, remainingMs, runHere);
    return [...new Set([...failed, ...(await Promise.all(running)).flat()])];
  };
}

/**
 * Lambda deletes a batch only when all of it is done, and until then each of its FIFO groups is locked. So that a slow
 * step delays no other object, a batch that drags on deletes its finished messages itself.
 */
function earlyAcknowledger(host: Host, queue: string, groups: number) {
  const receipts: string[] = [];
  const sent: Promise<void>[] = [];
  let running = groups;
  let cancel: (() => void) | undefined;
  return {
    finished(messages: Incoming[]): void {
      receipts.push(...messages.map(({ receipt }) => receipt));
      if (--running === 0 || receipts.length === 0) return;
      cancel ??= host.clock.after(SLOW_BATCH_MS, () => {
        cancel = undefined;
        sent.push(host.acknowledge(queue, receipts.splice(0)).catch(() => undefined));
      });
    },
    async settle(): Promise<void> {
      cancel?.();
      await Promise.all(sent);
    },
  };
}
