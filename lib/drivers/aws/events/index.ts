import type { Instance as Ec2Instance } from "@aws-sdk/client-ec2";
import type { Cluster } from "../../../api/cluster.ts";
import { isWarning } from "../../../api/machine.ts";
import { TAG } from "../../../api/names.ts";
import { withDeadline } from "../../../primitives/clock.ts";
import { groupBy } from "../../../primitives/lists.ts";
import { describe } from "../../../primitives/log.ts";
import type { Host } from "../../../runtime/host.ts";
import { type Incoming, readBatch } from "../../../runtime/inbox.ts";
import type { Notice } from "../../contract.ts";
import type { ClientSource } from "../session.ts";
import { tagsOf } from "../tags.ts";
import { type Batch, FULL_BATCH, HURRIED_REPORT_MS, lookUp, REPORT_MS } from "./batch.ts";
import { handleCommands } from "./commands.ts";
import { eventMessage } from "./parse.ts";
import { type Item, retryLater, retryUnlisted } from "./retries.ts";
import { isAt, isStateChange, type Origin, routeOf, takesNotices } from "./routing.ts";

/** The ids of the instances that are this cluster's Machines, or undefined if it did not answer. */
async function tell(
  { host, report, budgetMs, isHurried }: Batch,
  cluster: Cluster,
  notices: Notice[],
): Promise<string[] | undefined> {
  try {
    const { unmatched } = await withDeadline(
      host.clock,
      Math.min(isHurried ? HURRIED_REPORT_MS : REPORT_MS, budgetMs / 2),
      (signal) => report(cluster, notices, signal),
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

/** The state changes that are not worth a call to EC2. Any other notice is looked up at once. */
async function unlistedAmong({ strangers }: Batch, clusters: Cluster[], items: Item[]): Promise<Item[]> {
  const doubtful = items.filter(
    ({ notice, from }) => isStateChange(notice) && (from.message.wasUnlisted || strangers?.areMany(clusters)),
  );
  if (!strangers || doubtful.length === 0) return [];
  const known = await strangers.instancesOf(clusters);
  const unlisted = doubtful.filter(({ notice }) => !known.has(notice.instanceId));
  strangers.saw(clusters, unlisted.length);
  return unlisted;
}

/**
 * Where only one cluster can own a warned instance, it is told before EC2 is asked whose that is, unless most such
 * events are about others' instances. Resolves to the items that are left, and to those that it did not answer for.
 */
async function tellOnlyCluster(batch: Batch, local: Cluster[], items: Item[]): Promise<[Item[], Item[]]> {
  const warned = items.filter(({ notice }) => isWarning(notice.kind));
  const others = items.filter((item) => !warned.includes(item));
  if (!local[0] || local.length > 1 || warned.length === 0 || batch.strangers?.areMany(local)) return [items, []];
  const notices = warned.map(({ notice }) => notice);
  const recorded = await tell(batch, local[0], notices);
  if (!recorded) return [others, warned];
  const unknown = warned.filter(({ notice }) => !recorded.includes(notice.instanceId));
  batch.strangers?.saw(local, unknown.length);
  return [[...others, ...unknown], []];
}

/** The registered clusters that these instances' tags name, and that the origin does not have. */
async function othersNamedOn(host: Host, { registry }: Origin, instances: Ec2Instance[]): Promise<Cluster[]> {
  const names = new Set(instances.flatMap((instance) => tagsOf(instance)[TAG.cluster] ?? []));
  const others = [...names].filter((name) => !registry.some((cluster) => cluster.name === name));
  const found = await Promise.all(others.map((name) => host.cluster(name).catch(() => undefined)));
  return found.filter((cluster) => cluster !== undefined);
}

async function handleOrigin(batch: Batch, origin: Origin, all: Item[]): Promise<string[]> {
  const { host } = batch;
  if (!origin.registry.some(({ account }) => account === origin.account)) {
    for (const { notice } of all)
      reportViolation(host, "ignoring an event of an unregistered account", origin, { ...notice });
    return [];
  }
  const local = origin.registry.filter((cluster) => isAt(origin, cluster) && takesNotices(cluster));
  if (!local[0]) return [];

  const [items, unanswered] = await tellOnlyCluster(batch, local, all);
  const unlisted = await unlistedAmong(batch, local, items);
  const listed = items.filter((item) => !unlisted.includes(item));
  const ids = listed.map(({ notice }) => notice.instanceId);
  const instances = await lookUp(batch, local[0], ids);
  const registry = [...origin.registry, ...(await othersNamedOn(host, origin, [...instances.values()]))];
  const owned: (Item & { cluster: Cluster })[] = [];
  const unclaimed: Item[] = [];
  const unconfirmed: Item[] = [];
  for (const item of listed) {
    const instance = instances.get(item.notice.instanceId);
    const route = routeOf(item.notice, instance, { ...origin, registry });
    const isOwn = route.to === "owner" || (route.to === "later" && instance !== undefined);
    if (!isOwn && isStateChange(item.notice)) batch.strangers?.saw(local, 1);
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
    retryLater(host, [...unconfirmed, ...unanswered]),
    retryUnlisted(host, unlisted),
  ]);
  return failed.flat();
}

async function handleItems(batch: Batch, items: Item[]): Promise<string[]> {
  if (items.length === 0) return [];
  const { host } = batch;
  let registry: Cluster[];
  try {
    registry = await host.clustersOf(items.map(({ from }) => from.message));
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

/** Handles one batch of an event queue. Resolves to the ids of the messages that must come again. */
export async function handleEvents(
  host: Host & ClientSource,
  reports: Pick<Batch, "report" | "reportCommands" | "strangers">,
  messages: Incoming[],
  budgetMs: number,
): Promise<string[]> {
  const { readable, failed } = await readBatch(host, messages, eventMessage);
  const items = readable.flatMap((from) => from.message.notices.map((notice) => ({ notice, from })));
  const bulletins = readable.map(({ message }) => message);
  const origins = new Set(bulletins.map(({ account, region }) => `${account} ${region}`));
  const batch = { host, ...reports, budgetMs, isHurried: messages.length >= FULL_BATCH && origins.size > 1 };
  const [again] = await Promise.all([handleItems(batch, items), handleCommands(batch, bulletins)]);
  return [...new Set([...failed, ...again])];
}
