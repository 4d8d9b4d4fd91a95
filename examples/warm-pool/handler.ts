import {
  createProviderHandler,
  type ProviderHandler,
  type ProviderHost,
  reportInterruption,
  z,
} from "kube-drover/driver";
import { createWarmPoolDriver } from "./driver.ts";

const retirement = z.object({
  account: z.string(),
  detail: z.object({
    eventTypeCode: z.string().regex(/RETIREMENT_SCHEDULED$/),
    eventRegion: z.string(),
    startTime: z.string().transform(Date.parse),
    affectedEntities: z.array(z.object({ entityValue: z.string() })),
  }),
});

/** AWS Health names no cluster, so each of that account and region is told. Those without the instance do nothing. */
async function onEvent(event: unknown, host: ProviderHost): Promise<void> {
  const { data } = retirement.safeParse(event);
  if (!data) return;
  const { eventTypeCode: cause, eventRegion, startTime, affectedEntities } = data.detail;
  const clusters = (await host.clusters()).filter(
    ({ account, region, providers }) =>
      account === data.account && region === eventRegion && providers.some(({ name }) => name === host.provider),
  );
  const notice = { kind: "Retirement", deadline: startTime || undefined, cause } as const;
  const reports = clusters.flatMap(({ name: cluster }) =>
    affectedEntities.map(({ entityValue }) =>
      reportInterruption(host, { ...notice, cluster, instanceId: entityValue }),
    ),
  );
  // A cluster that is down must not cut the others short. The failure then makes Lambda try again.
  await Promise.allSettled(reports);
  await Promise.all(reports);
}

export const handler: ProviderHandler = createProviderHandler(createWarmPoolDriver, { onEvent });
