import type { Cluster } from "../../api/cluster.ts";
import type { Notice } from "../../drivers/contract.ts";
import type { Wake } from "../../runtime/loop.ts";

/** Only a driver knows whether a Node or a Service is its own, so each of the cluster's is asked. */
export const toEachProvider = (cluster: Cluster, wake: Wake): Wake[] =>
  cluster.providers.map(({ name }) => ({ ...wake, provider: name }));

export const isDeath = ({ kind }: Notice): boolean => kind === "Stopped" || kind === "Terminated";
