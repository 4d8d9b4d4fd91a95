import type { Instance as Ec2Instance } from "@aws-sdk/client-ec2";
import type { Cluster } from "../../../api/cluster.ts";
import { withDeadline } from "../../../runtime/clock.ts";
import type { Host } from "../../../runtime/host.ts";
import { describe, type Incoming, readBatch } from "../../../runtime/inbox.ts";
import type { Notice } from "../../contract.ts";
import { describeByIds } from "../instances.ts";
import { type ClientSource, openSession } from "../session.ts";
import { commandsByCluster, type ReportCommands } from "./commands.ts";
import { type Bulletin, eventMessage } from "./parse.ts";
import { groupBy, type Item, retryLater } from "./retries.ts";
import { isAt, isStateChange, type Origin, routeOf, takesNotices } from "./routing.ts";

const DESCRIBE_MS = 3000;
const REPORT_MS = 6000;

/** Records notices on a cluster's Machines, and gives back those whose instance no Machine has. */
export type Report = (cluster: Cluster, notices: Notice[], signal: AbortSignal) => Promise<{ unmatched: Notice[] }>;

interface Batch {
  host: Host & ClientSource;
  report: Report;
  reportCommands: ReportCommands;
  /** What the invocation had left at its start. */
  budgetMs: number;
}

/** Empty when EC2 does not answer. Clusters of one account and region see the same, so any one's session will do. */
async function lookUp({ host, budgetMs }: Batch, cluster: Cluster, ids: string[]): Promise<Map<string, Ec2Instance>> {
  try {
    return await withDeadline(host.clock, Math.min(DESCRIBE_MS, budgetMs / 4), (signal) =>
      describeByIds(openSession(host, { installation: host.installation, cluster, signal }), ids),
    );
  } catch (error) {
    host.log.warn("cannot confirm instances", {
      account: cluster.account,
      region: cluster.region,
      error: describe(error),
    });
    return new Map();
  }
}

/** The ids of the instances that are this cluster's Machines, or undefined if it did not answer. */
async function tell(
  { host, report, budgetMs }: Batch,
  cluster: Cluster,
  notices: Notice[],
): Promise<string[] | undefined> {
  try {
    const { unmatched } = await withDeadline(host.clock, Math.min(REPORT_MS, budgetMs / 2), (signal) =>
      report(cluster, notices, signal),
    );
    const unknown = new Set(unmatched.map(({ instanceId }) => instanceId));
    return notices.map(({ instanceId }) => instanceId).filter((id) => !unknown.has(id));
  } catch (error) {
    host.log.warn("cannot record notices", { cluster: cluster.name, error: describe(error) });
    return undefined;
  }
}

/** The clusters are told side by side, each under its own deadline, so that none waits for another. */
async function deliver(batch: Batch, clusters: Cluster[], items: Item[]): Promise<string[]> {
  if (items.length === 0) return [];
  const notices = items.map(({ notice }) => notice);
  const answers = await Promise.all(clusters.map((cluster) => tell(batch, cluster, notices)));
  const recorded = new Set(answers.flat());
  const allAnswered = !answers.includes(undefined);

  // A warned instance may be about to be bound. A dead one without a Machine is what every deletion leaves behind.
  const open = items.filter(
    ({ notice }) => !recorded.has(notice.instanceId) && !(allAnswered && isStateChange(notice)),
  );
  return retryLater(batch.host, open);
}

function reportViolation(host: Host, message: string, origin: Origin, fields: Record<string, unknown>): void {
  host.log.warn(message, { account: origin.account, region: origin.region, ...fields });
  host.count("TenancyViolations", 1);
}

async function handleOrigin(batch: Batch, origin: Origin, items: Item[]): Promise<string[]> {
  const { host } = batch;
  if (!origin.registry.some(({ account }) => account === origin.account)) {
    for (const { notice } of items)
      reportViolation(host, "ignoring an event of an unregistered account", origin, { ...notice });
    return [];
  }
  const local = origin.registry.filter((cluster) => isAt(origin, cluster) && takesNotices(cluster));
  if (!local[0]) return [];

  const instances = await lookUp(
    batch,
    local[0],
    items.map(({ notice }) => notice.instanceId),
  );
  const owned: (Item & { cluster: Cluster })[] = [];
  const unclaimed: Item[] = [];
  const unconfirmed: Item[] = [];
  for (const item of items) {
    const route = routeOf(item.notice, instances.get(item.notice.instanceId), origin);
    if (route.to === "owner") owned.push({ ...item, notice: route.notice, cluster: route.cluster });
    if (route.to === "everyone") unclaimed.push({ ...item, notice: route.notice });
    if (route.to === "later") unconfirmed.push(item);
    if (route.to === "violation") {
      const fields = { ...item.notice, cluster: route.cluster.name };
      reportViolation(host, "ignoring an instance tagged with a cluster of another account or region", origin, fields);
    }
  }

  const failed = await Promise.all([
    ...[...groupBy(owned, ({ cluster }) => cluster)].map(([cluster, its]) => deliver(batch, [cluster], its)),
    deliver(batch, local, unclaimed),
    retryLater(host, unconfirmed),
  ]);
  return failed.flat();
}

async function handleItems(batch: Batch, items: Item[]): Promise<string[]> {
  if (items.length === 0) return [];
  const { host } = batch;
  let registry: Cluster[];
  try {
    registry = await host.clusters();
  } catch (error) {
    host.log.error("cannot read the registry", { error: describe(error) });
    return retryLater(host, items);
  }

  const byOrigin = groupBy(items, ({ from }) => `${from.message.account} ${from.message.region}`);
  const failed = await Promise.all(
    [...byOrigin.values()].map((its) => {
      const { account = "", region = "" } = its[0]?.from.message ?? {};
      return handleOrigin(batch, { installation: host.installation, account, region, registry }, its);
    }),
  );
  return failed.flat();
}

async function announceCommands(batch: Batch, bulletins: Bulletin[]): Promise<void> {
  const { host, reportCommands, budgetMs } = batch;
  const { account, region } = bulletins[0] ?? {};
  const registry = await host.clusters();
  const local = registry.filter((each) => each.account === account && each.region === region && takesNotices(each));
  if (!local[0]) return;
  const instances = await lookUp(
    batch,
    local[0],
    bulletins.flatMap(({ commandEndedOn }) => commandEndedOn ?? []),
  );
  await Promise.all(
    commandsByCluster(host.installation, local, instances).map(([cluster, ids]) =>
      withDeadline(host.clock, Math.min(REPORT_MS, budgetMs / 2), (signal) =>
        reportCommands(cluster, ids, signal),
      ).catch((error: unknown) =>
        host.log.warn("cannot report commands", { cluster: cluster.name, error: describe(error) }),
      ),
    ),
  );
}

/** Never tried again: whatever waits for a command also has a timer. */
async function handleCommands(batch: Batch, bulletins: Bulletin[]): Promise<void> {
  const ended = bulletins.filter(({ commandEndedOn }) => commandEndedOn);
  const byOrigin = [...groupBy(ended, ({ account, region }) => `${account} ${region}`).values()];
  await Promise.all(byOrigin.map((its) => announceCommands(batch, its))).catch((error: unknown) =>
    batch.host.log.error("cannot read the registry", { error: describe(error) }),
  );
}

/** Handles one batch of an event queue. Resolves to the ids of the messages that must come again. */
export async function handleEvents(
  host: Host & ClientSource,
  reports: Pick<Batch, "report" | "reportCommands">,
  messages: Incoming[],
  budgetMs: number,
): Promise<string[]> {
  const { readable, failed } = await readBatch(host, messages, eventMessage);
  const items = readable.flatMap((from) => from.message.notices.map((notice) => ({ notice, from })));
  const batch = { host, ...reports, budgetMs };
  const bulletins = readable.map(({ message }) => message);
  const [again] = await Promise.all([handleItems(batch, items), handleCommands(batch, bulletins)]);
  return [...new Set([...failed, ...again])];
}
