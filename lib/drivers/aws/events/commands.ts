import type { Instance as Ec2Instance } from "@aws-sdk/client-ec2";
import type { Cluster } from "../../../api/cluster.ts";
import { isOwnedBy, tagsOf } from "../tags.ts";

/** Wakes what waits for a host command on these instances of a cluster. */
export type ReportCommands = (cluster: Cluster, instanceIds: string[], signal: AbortSignal) => Promise<void>;

/** Every command of the account shows up. One whose instance EC2 does not show is left to its loop's timer. */
export function commandsByCluster(
  installation: string,
  clusters: Cluster[],
  instances: Map<string, Ec2Instance>,
): [Cluster, string[]][] {
  return clusters.flatMap((cluster): [Cluster, string[]][] => {
    const owned = [...instances].filter(([, instance]) => isOwnedBy({ installation, cluster }, tagsOf(instance)));
    return owned.length > 0 ? [[cluster, owned.map(([id]) => id)]] : [];
  });
}
