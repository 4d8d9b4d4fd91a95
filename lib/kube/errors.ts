import * as z from "zod";
import type { KubeRequest, KubeResponse } from "./transport.ts";

const statusBody = z.object({
  reason: z.string().optional(),
  message: z.string().optional(),
  details: z
    .object({ causes: z.array(z.object({ reason: z.string().optional(), message: z.string().optional() })).optional() })
    .optional(),
});

/** The API server answered, and said no. */
export class KubeError extends Error {
  override readonly name = "KubeError";
  readonly status: number;
  readonly reason: string | undefined;
  readonly causes: { reason?: string; message?: string }[];
  /** The server's own words, without the request. */
  readonly explanation: string;

  constructor(request: Pick<KubeRequest, "method" | "path">, response: KubeResponse) {
    const body = statusBody.safeParse(jsonOrNothing(response.body)).data;
    const explanation = (body?.message ?? response.body).trim().slice(0, 500);
    super(`${request.method} ${request.path.split("?")[0]}: ${response.status} ${explanation}`);
    this.status = response.status;
    this.reason = body?.reason;
    this.causes = body?.details?.causes ?? [];
    this.explanation = explanation;
  }
}

/** The API server does not serve a kind: its CRD is not applied. */
export class NotInstalledError extends Error {
  override readonly name = "NotInstalledError";

  constructor(plural: string) {
    super(`the cluster does not serve ${plural}; apply the output of \`drover manifests\``);
  }
}

/** The API server gave no answer in time. A write may still have happened. */
export class KubeTimeoutError extends Error {
  override readonly name = "KubeTimeoutError";
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
