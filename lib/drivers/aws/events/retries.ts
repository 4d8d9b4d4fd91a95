import { isWarning } from "../../../api/machine.ts";
import { groupBy } from "../../../primitives/lists.ts";
import type { Host, Outgoing } from "../../../runtime/host.ts";
import { type Readable, sendOrFail } from "../../../runtime/inbox.ts";
import type { Notice } from "../../contract.ts";
import type { Bulletin } from "./parse.ts";
import { isStateChange } from "./routing.ts";
import { LIST_SECONDS } from "./strangers.ts";

/** Together about as long as a spot warning lasts. After the last, `inventory` finds what is still true. */
const NOTICE_DELAYS = [1, 2, 4, 8, 15, 30, 30, 30];
const STATE_CHANGE_DELAYS = [1, 4, 15];

/** One notice, and the message that brought it. */
export interface Item {
  notice: Notice;
  from: Readable<Bulletin>;
}

function retryOf(bulletin: Bulletin, notices: Notice[]): Outgoing | undefined {
  const delaySeconds = (notices.every(isStateChange) ? STATE_CHANGE_DELAYS : NOTICE_DELAYS)[bulletin.retries];
  if (delaySeconds === undefined) return undefined;
  const body = JSON.stringify({ ...bulletin, notices, retries: bulletin.retries + 1 });
  return { queue: notices.some(({ kind }) => isWarning(kind)) ? "warnings" : "changes", body, delaySeconds };
}

/**
 * Sends these notices anew, with a delay: a message that failed instead would stay invisible for much of a warning's
 * two minutes. Resolves to the ids of the messages that must come again because that did not work.
 */
export function retryLater(host: Host, items: Item[]): Promise<string[]> {
  const groups = groupBy(items, ({ from }) => from);
  const messages = [...groups].flatMap(([{ message }, group]) => {
    const notices = group.map(({ notice }) => notice);
    const retry = retryOf(message, notices);
    if (!retry)
      host.log.info("leaving notices to the next inventory", {
        account: message.account,
        region: message.region,
        notices,
      });
    return retry ?? [];
  });
  return sendOrFail(host, messages, [...groups.keys()]);
}

/**
 * An instance may be newer than its cluster's list. So the notices of one account and region that no list has come
 * back once, as one message, when those lists have expired. Resolves as `retryLater` does.
 */
export function retryUnlisted(host: Host, items: Item[]): Promise<string[]> {
  const open = items.filter(({ from }) => !from.message.wasUnlisted);
  const notices = open.map(({ notice }) => notice);
  const messages = open.slice(0, 1).map(({ from }) => ({
    queue: "changes",
    body: JSON.stringify({ ...from.message, notices, retries: 1, wasUnlisted: true }),
    delaySeconds: LIST_SECONDS,
  }));
  return sendOrFail(
    host,
    messages,
    open.map(({ from }) => from),
  );
}
