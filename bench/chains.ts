import type { SendMessageBatchResult } from "@aws-sdk/client-sqs";
import type { Call, Invocation } from "../sandbox/world/types.ts";

/** Knows which invocation sent each message. */
export interface Chains {
  note(call: Call, reply: object): void;
  /**
   * The most invocations in a row that led to this one, its own included. A message sent before `since` begins a chain:
   * a timer left by earlier work may run the very step that new work needs, and what set that timer was not waited for.
   */
  lengthTo(invocation: Invocation, since: number): number;
}

export function createChains(): Chains {
  const senders = new Map<string | undefined, Invocation>();

  function lengthTo({ messages }: Invocation, since: number): number {
    const before = messages.flatMap(({ id, sentAt }) => (sentAt >= since && senders.get(id)) || []);
    return 1 + Math.max(0, ...before.map((sender) => lengthTo(sender, since)));
  }

  return {
    note({ label, invocation }, reply) {
      if (label !== "sqs:SendMessageBatch") return;
      // A duplicate is answered with the id of the first.
      for (const { MessageId } of (reply as SendMessageBatchResult).Successful ?? []) {
        if (!senders.has(MessageId)) senders.set(MessageId, invocation);
      }
    },
    lengthTo,
  };
}
