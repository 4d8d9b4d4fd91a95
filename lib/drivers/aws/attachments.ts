import * as z from "zod";
import { DriverError } from "../contract.ts";
import type { AwsSpec } from "./spec.ts";
import type { Tags } from "./tags.ts";

const SOURCE_DEST_CHECK = "drover.io/source-dest-check";
const TARGET_GROUP = "drover.io/target-group-";

const attachments = z.object({ sourceDestCheck: z.boolean(), targetGroups: z.array(z.string()) });

/** What a fleet cannot set at launch. It travels as the lastKnownState, since a Machine may outlive its class. */
export type Attachments = z.infer<typeof attachments>;

/** The instance carries them too, for a launch whose reply was lost and whose instances are found by a search. */
export function attachmentTags({ sourceDestCheck, targetGroups }: AwsSpec): Tags {
  const groups = Object.fromEntries(targetGroups.map(({ arn }, index) => [`${TARGET_GROUP}${index}`, arn]));
  return sourceDestCheck ? groups : { ...groups, [SOURCE_DEST_CHECK]: "false" };
}

/** Undefined when there is nothing to do after launch. */
export function lastKnownStateOf(tags: Tags): string | undefined {
  const state: Attachments = {
    sourceDestCheck: tags[SOURCE_DEST_CHECK] !== "false",
    targetGroups: Object.entries(tags)
      .flatMap(([key, arn]) => (key.startsWith(TARGET_GROUP) ? [arn] : []))
      .sort(),
  };
  return state.sourceDestCheck && state.targetGroups.length === 0 ? undefined : JSON.stringify(state);
}

export function attachmentsOf(lastKnownState: string | undefined): Attachments {
  if (!lastKnownState) return { sourceDestCheck: true, targetGroups: [] };
  try {
    return attachments.parse(JSON.parse(lastKnownState));
  } catch (cause) {
    throw new DriverError("InvalidArgument", "status.lastKnownState is not the AWS driver's; remove it", { cause });
  }
}
