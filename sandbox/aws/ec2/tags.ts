import type { ResourceType, Tag, TagSpecification } from "@aws-sdk/client-ec2";
import * as z from "zod";
import { awsError } from "../errors.ts";

export const tagSpecifications = (...types: [ResourceType, ...ResourceType[]]) =>
  z
    .array(
      z.strictObject({
        ResourceType: z.enum(types),
        Tags: z.array(z.strictObject({ Key: z.string(), Value: z.string() })),
      }),
    )
    .optional();

export function checkTags(specifications: TagSpecification[] = []): void {
  const invalid = (reason: string): Error => awsError("InvalidParameterValue", reason);
  if (new Set(specifications.map((each) => each.ResourceType)).size < specifications.length) {
    throw invalid("The same resource type may not be specified more than once in tag specifications");
  }
  for (const { Tags = [] } of specifications) {
    if (Tags.length === 0) throw invalid("Tag specification must have at least one tag");
    if (Tags.length > 50) throw awsError("TagLimitExceeded", "A resource has at most 50 tags");
    if (new Set(Tags.map(({ Key }) => Key)).size < Tags.length) throw invalid("Duplicate tag key specified");
    for (const { Key = "", Value = "" } of Tags) {
      if (Key.length < 1 || Key.length > 128) throw invalid("A tag key is 1 to 128 characters");
      if (Value.length > 256) throw invalid("A tag value is at most 256 characters");
      if (/^aws:/i.test(Key)) throw invalid("Tag keys starting with 'aws:' are reserved for internal use");
    }
  }
}

export function tagsFor(type: ResourceType, specifications: TagSpecification[] = []): Record<string, string> {
  const tags = specifications.find((each) => each.ResourceType === type)?.Tags ?? [];
  return Object.fromEntries(tags.map(({ Key = "", Value = "" }) => [Key, Value]));
}

/** EC2 leaves out a list of no tags. */
export function tagList(tags: Record<string, string>): Tag[] | undefined {
  const list = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
  return list.length > 0 ? list : undefined;
}
