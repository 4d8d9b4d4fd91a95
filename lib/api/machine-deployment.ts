import * as z from "zod";
import { cel, count, intOrPercent, type Kind, objectMeta, timestamp } from "./common.ts";
import { carePolicy, fleetSpec, fleetStatus, revisionPolicy, selectorRules } from "./fleet.ts";
import { API_VERSION } from "./names.ts";
import { rolloutStatus } from "./upgrade-status.ts";

const isZero = (field: string): string => `(type(self.${field}) == int ? self.${field} == 0 : self.${field} == '0%')`;

const strategy = z.object({
  type: z
    .enum(["RollingUpdate", "Recreate", "OnDelete"])
    .default("RollingUpdate")
    .describe("RollingUpdate goes a few at a time; Recreate removes all first; OnDelete replaces what you delete."),
  rollingUpdate: z
    .object({
      maxSurge: intOrPercent
        .default(1)
        .describe("How many machines above replicas, draining ones included. A percentage rounds up."),
      maxUnavailable: intOrPercent
        .default(0)
        .describe("How many of replicas may be unavailable. A percentage rounds down."),
    })
    .meta(
      cel({
        rule: `!(${isZero("maxSurge")} && ${isZero("maxUnavailable")})`,
        message: "maxSurge and maxUnavailable cannot both be 0",
      }),
    )
    .prefault({})
    .describe("The limits of a rolling update, and of every other voluntary replacement."),
});

export const machineDeployment = z.object({
  metadata: objectMeta,
  spec: z
    .object({
      ...fleetSpec,
      ...carePolicy.shape,
      strategy: strategy.prefault({}).describe("How old machines give way to new ones."),
      paused: z.boolean().default(false).describe("Stops rollouts. Scaling and repairs go on."),
      progressDeadlineSeconds: count
        .min(1)
        .default(1800)
        .describe("How long a rollout may stand still before it is Stalled. It carries on regardless."),
      revisionHistoryLimit: count.default(10).describe("How many empty old sets are kept for rollback."),
      rollbackTo: z
        .object({ revision: count.default(0).describe("The revision; 0 is the one before the current.") })
        .optional()
        .describe(
          "Pins an earlier revision until the class changes, or this is removed. An edit of the template ends the pin too, unless it would bring back what was rolled back.",
        ),
      ...revisionPolicy,
    })
    .meta(cel(...selectorRules))
    .describe("The machines that are wanted, and how they are replaced."),
  status: z
    .object({
      ...fleetStatus,
      updatedReplicas: count.default(0).describe("Machines of the current revision."),
      unavailableReplicas: count.default(0).describe("How many of the wanted machines are not available."),
      revision: count.optional().describe("The current revision."),
      progressedAt: timestamp.optional().describe("When a rollout last moved; the progress deadline counts from here."),
      scaledTo: count.optional().describe("The replicas that were last acted on."),
      scalingDown: z.array(z.string()).optional().describe("Marked Machines that a scale-down has yet to remove."),
      upgrade: rolloutStatus.optional().describe("How the last in-place upgrade goes, or went."),
      rollback: z
        .object({
          revision: count.describe("The revision that was asked for."),
          set: z.string().optional().describe("The set that is pinned. Absent once the pin has ended."),
          templateHash: z.string().optional().describe("The class and template at that moment."),
          refusal: z.string().optional().describe("Why nothing was pinned."),
        })
        .optional()
        .describe("What became of spec.rollbackTo."),
    })
    .prefault({})
    .describe("The machines as they are."),
});
export type MachineDeployment = z.infer<typeof machineDeployment>;

export const MachineDeployments: Kind<MachineDeployment> = {
  apiVersion: API_VERSION,
  kind: "MachineDeployment",
  plural: "machinedeployments",
  namespaced: true,
  schema: machineDeployment,
};
