import * as z from "zod";
import { count, timestamp } from "./common.ts";

const explained = {
  reason: z.string().describe("Why it is in that state, as one CamelCase word for programs."),
  message: z.string().describe("Why, for people."),
  release: z.string().optional().describe("The last request that succeeded."),
};

/** A Machine's `status.upgrade`. */
export const upgradeStatus = z.object({
  request: z.string().describe("The request of this attempt. An edit of the annotation does not change it."),
  state: z
    .enum(["Draining", "Running", "Verifying", "Retrying", "Done", "Failed", "Cancelled"])
    .describe("How far the request has come."),
  ...explained,
  since: timestamp.describe("When that state began; its timeout counts from here."),
  attempts: count.describe("How many attempts have begun. A request that is refused has none."),
  nextRetryAt: timestamp.optional().describe("When the next attempt begins."),
  exitCode: z.int32().optional().describe("The exit code of the last command."),
  output: z.string().optional().describe("The end of what the last command printed."),
  command: z
    .object({
      key: z.string().describe("Names the run on the host. It changes only once that run is known to have failed."),
      id: z.string().optional().describe("The provider's id of the command."),
      sentAt: timestamp.optional().describe("When a document was sent, recorded before it is."),
    })
    .optional()
    .describe("The command that has been, or is about to be, sent."),
  hostChanged: z.boolean().optional().describe("A command may have run since the last success."),
  settingsHash: z.string().optional().describe("The class's upgrade at the failure. Editing that starts over."),
});
export type UpgradeStatus = z.infer<typeof upgradeStatus>;

/** The `status.upgrade` of whatever hands a request to its machines. */
export const rolloutStatus = z.object({
  request: z.string().optional().describe("The standing request."),
  state: z
    .enum(["InProgress", "Held", "Done", "Failed", "Cancelled", "Superseded"])
    .describe("How far the request has come."),
  ...explained,
  requestedAt: timestamp.optional().describe("When Drover first saw the request."),
  template: z.string().optional().describe("The template at that moment. Another one supersedes the request."),
  releaseTemplate: z.string().optional().describe("The template under which the release was reached."),
  joinAt: z.string().optional().describe("What a new machine is upgraded to before it takes pods."),
  upgradedReplicas: count.optional().describe("Machines that are at the request."),
  starting: z
    .array(z.string())
    .optional()
    .describe("Machines that have been handed the request, and have yet to begin."),
  failedMachine: z.string().optional().describe("The Machine whose failure halts the rest, even once it is gone."),
});
export type RolloutStatus = z.infer<typeof rolloutStatus>;
