import type { Instance as Ec2Instance } from "@aws-sdk/client-ec2";
import type { Cluster } from "../../../api/cluster.ts";
import { withDeadline } from "../../../primitives/clock.ts";
import { groupBy } from "../../../primitives/lists.ts";
import { describe } from "../../../primitives/log.ts";
import { isOwnedBy, tagsOf } from "../tags.ts";
import { type Batch, lookUp, REPORT_MS } from "./batch.ts";
import type { Bulletin } from "./parse.ts";
import { takesNotices } from "./routing.ts";

/** Every command of the account shows up. One whose instance EC2 does not show is left to its loop's timer. */
function commandsByCluster(
  installation: string,
  clusters: Cluster[],
  instances: Map<string, Ec2Instance>,
): [Cluster, string[]][] {
  return clusters.flatMap((cluster): [Cluster, string[]][] => {
    const owned = [...instances].filter(([, instance]) => isOwnedBy({ installation, cluster }, tagsOf(instance)));
    return owned.length > 0 ? [[cluster, owned.map(([id]) => id)]] : [];
  });
}

async function announceCommands(batch: Batch, bulletins: Bulletin[]): Promise<void> {
  const { host, reportCommands, strangers, budgetMs } = batch;
  const { account = "", region = "" } = bulletins[0] ?? {};
  const registry = await host.clustersOf([{ account, region }]);
  const local = registry.filter((each) => each.region === region && takesNotices(each));
  if (!local[0]) return;
  const ended = bulletins.flatMap(({ commandEndedOn }) => commandEndedOn ?? []);
  const known = strangers?.areMany(local) ? await strangers.instancesOf(local) : undefined;
  const listed = ended.filter((id) => known?.has(id) ?? true);
  const byCluster = commandsByCluster(host.installation, local, await lookUp(batch, local[0], listed));
  strangers?.saw(local, ended.filter((id) => !byCluster.some(([, ids]) => ids.includes(id))).length);
  await Promise.all(
    byCluster.map(([cluster, ids]) =>
      withDeadline(host.clock, Math.min(REPORT_MS, budgetMs / 2), (signal) =>
        reportCommands(cluster, ids, signal),
      ).catch((error: unknown) =>
        host.log.warn("cannot report commands", { cluster: cluster.name, error: describe(error) }),
      ),
    ),
  );
}

/** Never tried again: whatever waits for a command also has a timer. */
export async function handleCommands(batch: Batch, bulletins: Bulletin[]): Promise<void> {
  const ended = bulletins.filter(({ commandEndedOn }) => commandEndedOn);
  const byOrigin = [...groupBy(ended, ({ account, region }) => `${account} ${region}`).values()];
  await Promise.all(byOrigin.map((its) => announceCommands(batch, its))).catch((error: unknown) =>
    batch.host.log.error("cannot read the registry", { error: describe(error) }),
  );
}
