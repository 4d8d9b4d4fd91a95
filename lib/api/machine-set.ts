import * as z from "zod";
import { cel, count, type Kind, objectMeta, timestamp } from "./common.ts";
import { fleetSpec, fleetStatus, selectorRules } from "./fleet.ts";
import { launchStatus, pool } from "./launch-status.ts";
import { providerIn } from "./machine.ts";
import { classSnapshot } from "./machine-class.ts";
import { API_VERSION } from "./names.ts";
import { purchase } from "./purchase.ts";

export const replaceReason = z.enum([
  "Interrupted",
  "Dead",
  "JoinFailed",
  "Unhealthy",
  "Advised",
  "MaxAge",
  "ReturnToSpot",
]);
export type ReplaceReason = z.infer<typeof replaceReason>;

const reservation = z.object({
  name: z.string().describe("The name of the Machine to create."),
  replaces: z.string().optional().describe("The Machine whose place it takes."),
  reason: replaceReason.optional().describe("Why that one goes."),
  succeeds: z.string().optional().describe("In a pool's rollout, the outdated Machine whose place it takes."),
  purchase: purchase.optional().describe("In a pool, what to launch."),
});
export type Reservation = z.infer<typeof reservation>;

const departure = z.object({
  name: z.string().describe("The Machine."),
  reason: z.string().describe("Why it goes, as its status.disruption will say."),
  successor: z.string().optional().describe("The Machine that takes its place."),
});
export type Departure = z.infer<typeof departure>;

export const machineSet = z.object({
  metadata: objectMeta,
  spec: z
    .object({
      ...fleetSpec,
      classSnapshot: classSnapshot
        .optional()
        .describe("The class as the deployment found it. Without it, each launch uses the class as it is then."),
      shrinking: z
        .boolean()
        .optional()
        .describe("Set by a deployment on its old sets: they do not replace a deleted Machine."),
    })
    .meta(
      cel(...selectorRules, {
        rule: `${providerIn("self.template.spec")} == ${providerIn("oldSelf.template.spec")}`,
        message: "the template's provider is immutable",
      }),
    )
    .describe("The machines that are wanted."),
  status: z
    .object({
      ...fleetStatus,
      creating: z
        .array(reservation)
        .optional()
        .describe("Machines that are decided on, recorded before they are made."),
      deleting: z.array(z.string()).optional().describe("UIDs of Machines to delete, recorded before they are."),
      leaving: z.array(departure).optional().describe("The Machines that the set itself has lately given up."),
      joinFailures: z
        .object({
          count: count.describe("How many rounds in a row failed."),
          at: timestamp.describe("When the last one was replaced."),
          message: z.string().describe("How it failed."),
        })
        .optional()
        .describe("Machines that launched and never joined. Each round doubles the wait for the next."),
      reclaimedPools: z.array(pool).optional().describe("Pools that just lost an instance to the provider."),
      launch: launchStatus.optional().describe("How launching goes."),
    })
    .prefault({})
    .describe("The machines as they are."),
});
export type MachineSet = z.infer<typeof machineSet>;

export const MachineSets: Kind<MachineSet> = {
  apiVersion: API_VERSION,
  kind: "MachineSet",
  plural: "machinesets",
  namespaced: true,
  schema: machineSet,
};
