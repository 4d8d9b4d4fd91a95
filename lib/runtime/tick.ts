import { messagesFor } from "./effects.ts";
import type { Host } from "./host.ts";
import type { LoopsOf } from "./loop.ts";
import { relayStarts } from "./relay.ts";

/** The work that is not waiting for any change: a sweep a cluster, an inventory a provider, a start a relay shard. */
export async function tick(host: Host, loopsOf: LoopsOf): Promise<void> {
  const clusters = (await host.clusters()).filter(({ paused }) => !paused);
  const keys = clusters.flatMap((cluster) =>
    messagesFor(host, cluster, loopsOf(cluster), [
      { loop: "sweep", name: "" },
      ...cluster.providers.map(({ name }) => ({ loop: "inventory", name: "", provider: name })),
    ]),
  );
  host.count("ClustersRegistered", clusters.length);
  await host.send([...relayStarts(clusters, host.clock.now(), host.sweepSeconds * 1000), ...keys]);
}
