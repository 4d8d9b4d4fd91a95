import { handleEvents, type Report } from "../lib/drivers/aws/events/index.ts";
import { PROVIDER } from "../lib/drivers/aws/session.ts";
import { createHost } from "../lib/hosting/host.ts";
import { lazily, type SqsHandler, sqsHandler } from "../lib/hosting/lambda.ts";
import { livePlatform } from "../lib/hosting/live.ts";
import type { Platform } from "../lib/hosting/platform.ts";
import { reportNotices } from "../lib/loops/notices.ts";

export function createHandler(platform: Platform): SqsHandler {
  const host = createHost(platform);
  const report: Report = (cluster, notices, signal) => reportNotices(host, cluster, PROVIDER, notices, signal);
  return sqsHandler(platform, (batch, remainingMs) => handleEvents(host, report, batch, remainingMs));
}

export const handler: SqsHandler = lazily(() => createHandler(livePlatform()));
