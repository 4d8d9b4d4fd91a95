import * as z from "zod";
import type { Kind } from "./common.ts";
import { commonStatus, count, intOrPercent, objectMeta } from "./common.ts";
import { plannedReason } from "./disruption.ts";
import { maintenanceWindow } from "./fleet.ts";
import { API_VERSION } from "./names.ts";

export const POLICY_NAME = "cluster";

export const budget = z.object({
  machines: intOrPercent.describe(
    "How many of the cluster's machines may be out of service at once, for any cause. A percentage rounds up.",
  ),
  reasons: z.array(plannedReason).min(1).max(16).optional().describe("The reasons that it limits. Default: all."),
  during: z.array(maintenanceWindow).min(1).max(16).optional().describe("When it applies. Default: always."),
  zones: count.min(1).optional().describe("The most zones that may have a machine out of service at once."),
});
export type Budget = z.infer<typeof budget>;

export const disruptionPolicy = z.object({
  metadata: objectMeta,
  spec: z
    .object({
      budgets: z
        .array(budget)
        .max(32)
        .optional()
        .describe("The smallest that applies holds. Where none applies, the limit is the one without a policy."),
      podSurge: z
        .enum(["Auto", "Never"])
        .default("Auto")
        .describe("Whether a pod's successor is started before the pod is evicted, where that is needed and safe."),
    })
    .prefault({})
    .describe("The limits on planned disruptions."),
  status: z.object(commonStatus).prefault({}).describe("Whether the policy can be followed."),
});
export type DisruptionPolicy = z.infer<typeof disruptionPolicy>;

export const DisruptionPolicies: Kind<DisruptionPolicy> = {
  apiVersion: API_VERSION,
  kind: "DisruptionPolicy",
  plural: "disruptionpolicies",
  namespaced: true,
  schema: disruptionPolicy,
};
