import type { Filter } from "@aws-sdk/client-ec2";
import { type Cluster, standardTagOf } from "../../../api/cluster.ts";
import type { Tags } from "../tags.ts";

/** The loops that act when the instance of a Node goes down. Each runs only where it is named. */
const FOLLOWERS = ["cloud-node-lifecycle", "volume", "route"];

export const isTaggedFor = (cluster: Cluster, tags: Tags): boolean => Object.hasOwn(tags, standardTagOf(cluster));

export const taggedFor = (cluster: Cluster): Filter => ({ Name: "tag-key", Values: [standardTagOf(cluster)] });

/** Whether a cluster wants to hear that this instance went down, though Drover did not launch it. */
export const followsInstance = (cluster: Cluster, tags: Tags): boolean =>
  isTaggedFor(cluster, tags) && cluster.loops.some((loop) => FOLLOWERS.includes(loop));
