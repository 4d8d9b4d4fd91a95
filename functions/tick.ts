import { createHost } from "../lib/hosting/host.ts";
import { type Handler, lambdaHandler, lazily } from "../lib/hosting/lambda.ts";
import { livePlatform } from "../lib/hosting/live.ts";
import type { Platform } from "../lib/hosting/platform.ts";
import { loopsOf } from "../lib/loops/selection.ts";
import { tick } from "../lib/runtime/tick.ts";

export function createHandler(platform: Platform): Handler<unknown, void> {
  const host = createHost(platform);
  return lambdaHandler(platform, () => tick(host, loopsOf));
}

export const handler: Handler<unknown, void> = lazily(() => createHandler(livePlatform()));
