import type { ReportCommands } from "../lib/drivers/aws/events/commands.ts";
import { handleEvents, type Report } from "../lib/drivers/aws/events/index.ts";
import { PROVIDER } from "../lib/drivers/aws/session.ts";
import { createHost } from "../lib/hosting/host.ts";
import { lazily, type SqsHandler, sqsHandler } from "../lib/hosting/lambda.ts";
import { livePlatform } from "../lib/hosting/live.ts";
import type { Platform } from "../lib/hosting/platform.ts";
import { reportCommandsEnded, reportNotices } from "../lib/loops/notices.ts";

export function createHandler(platform: Platform): SqsHandler {
  const host = createHost(platform);
  const report: Report = (cluster, notices, signal) => reportNotices(host, cluster, PROVIDER, notices, signal);
  const reportCommands: ReportCommands = (cluster, ids, signal) =>
    reportCommandsEnded(host, cluster, PROVIDER, ids, signal);
  return sqsHandler(platform, (batch, remainingMs) =>
    handleEvents(host, { report, reportCommands }, batch, remainingMs),
  );
}

export const handler: SqsHandler = lazily(() => createHandler(livePlatform()));
