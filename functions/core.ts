import { createHost } from "../lib/hosting/host.ts";
import { lazily, type SqsHandler, sqsHandler } from "../lib/hosting/lambda.ts";
import { livePlatform } from "../lib/hosting/live.ts";
import type { Platform } from "../lib/hosting/platform.ts";
import { loopsOf } from "../lib/loops/selection.ts";
import { createRunner } from "../lib/runtime/runner.ts";

export function createHandler(platform: Platform): SqsHandler {
  const host = createHost(platform);
  return sqsHandler(platform, createRunner({ host, loopsOf }));
}

export const handler: SqsHandler = lazily(() => createHandler(livePlatform()));
