import pMap from "p-map";
import type { Cluster } from "../api/cluster.ts";
import { labelValue } from "../api/common.ts";
import { Machines, providerOf } from "../api/machine.ts";
import { instanceIdOf, LABEL } from "../api/names.ts";
import type { Notice } from "../drivers/contract.ts";
import { messagesFor, publish } from "../runtime/effects.ts";
import type { Host } from "../runtime/host.ts";
import { noEffects, openStep } from "../runtime/step.ts";
import { selectedLoops } from "./selection.ts";
import { recordNotice } from "./shared/notice.ts";
import { PARALLEL } from "./shared/objects.ts";

/** Takes a provider's notices to one cluster's Machines. Those that name no Machine are handed back. */
export async function reportNotices(
  host: Host,
  cluster: Cluster,
  provider: string,
  notices: Notice[],
  signal: AbortSignal,
): Promise<{ unmatched: Notice[] }> {
  if (cluster.paused) return { unmatched: [] };
  const effects = noEffects();
  const step = openStep({ host, cluster, signal, effects, logFields: { cluster: cluster.name, provider } });
  const unmatched: Notice[] = [];

  async function deliver(notice: Notice): Promise<void> {
    const { instanceId } = notice;
    const isAnId = instanceId !== "" && labelValue.safeParse(instanceId).success;
    const labelled = isAnId ? await step.control.list(Machines, { labels: { [LABEL.instanceId]: instanceId } }) : [];
    const machines = labelled.filter(
      ({ spec }) => providerOf(spec) === provider && instanceIdOf(spec.providerID ?? "") === instanceId,
    );
    if (machines.length === 0) unmatched.push(notice);
    for (const machine of machines) await recordNotice(step, machine, notice);
  }

  try {
    await pMap(notices, deliver, { ...PARALLEL, stopOnError: false });
  } finally {
    const wakes = messagesFor(host, cluster, selectedLoops(cluster.loops), effects.wakes);
    if (wakes.length > 0) await host.send(wakes);
  }
  await publish(host, cluster, effects);
  return { unmatched };
}
