import type { Filter, Tag } from "@aws-sdk/client-ec2";
import { kubernetesNameOf } from "../../api/cluster.ts";
import { TAG } from "../../api/names.ts";
import { PROVIDER, type Session } from "./session.ts";

export type Tags = Record<string, string>;

type Owner = Pick<Session, "installation" | "cluster">;

function identityOf({ installation, cluster }: Owner): Tags {
  return { [TAG.installation]: installation, [TAG.cluster]: cluster.name, [TAG.provider]: PROVIDER };
}

export function ownershipTags(owner: Owner): Tags {
  return { ...identityOf(owner), [`kubernetes.io/cluster/${kubernetesNameOf(owner.cluster)}`]: "owned" };
}

export function isOwnedBy(owner: Owner, tags: Tags): boolean {
  return Object.entries(identityOf(owner)).every(([key, value]) => tags[key] === value);
}

/** A filter's value is a pattern, so what it finds is still checked with `isOwnedBy`. */
export function ownershipFilters(owner: Owner): Filter[] {
  return Object.entries(identityOf(owner)).map(([key, value]) => ({ Name: `tag:${key}`, Values: [value] }));
}

/** Sorted, so that a request does not depend on the order in which a map was stored. */
export function toTagList(tags: Tags): Tag[] {
  return Object.keys(tags)
    .sort()
    .map((key) => ({ Key: key, Value: tags[key] }));
}

export function tagsOf(resource: { Tags?: Tag[] }): Tags {
  return Object.fromEntries((resource.Tags ?? []).map(({ Key = "", Value = "" }) => [Key, Value]));
}
