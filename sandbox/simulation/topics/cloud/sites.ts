import type { SimulatedCluster } from "../../cluster.ts";
import type { Observer } from "../../invariants/observer.ts";
import { checkCloud } from "./invariants.ts";
import { CLOUD_LOOPS, type CloudSite, createSite } from "./site.ts";

export const observers = new WeakMap<SimulatedCluster, Observer>();
const sites = new WeakMap<SimulatedCluster, CloudSite>();

/** Undefined for a cluster that runs no cloud loop. */
export const cloudSiteOf = (cluster: SimulatedCluster): CloudSite | undefined => sites.get(cluster);

/** The first call tags the cluster's network, plays Kubernetes' part, and holds these loops to their invariants. */
export function withCloud(cluster: SimulatedCluster, loops = CLOUD_LOOPS): CloudSite {
  const known = sites.get(cluster);
  if (known) return known;
  const observer = observers.get(cluster);
  if (!observer) throw new Error(`${cluster.name} is not part of a simulation`);
  const site = createSite(observer, loops);
  sites.set(cluster, site);
  checkCloud(site);
  return site;
}
