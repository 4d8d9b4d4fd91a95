import type { RequestLaunchTemplateData } from "@aws-sdk/client-ec2";
import type { InstanceType } from "./ec2/catalog.ts";
import type { Image } from "./ec2/images.ts";

/** One account in one region. Each is seeded with subnets, a security group and images when it is first used. */
export interface Place {
  account: string;
  region: string;
}

export interface Principal {
  account: string;
  roleArn: string;
  sessionTags: Record<string, string>;
  /** The role whose credentials began the chain of AssumeRole calls: a function's own. */
  originRoleArn: string;
}

export type Caller = Principal & Place;

export type InstanceState = "pending" | "running" | "stopping" | "stopped" | "shutting-down" | "terminated";
export type CapacityType = "Spot" | "OnDemand";

/** What an instance's operating system finds. */
export interface Hardware {
  type: InstanceType;
  drivers?: Image["drivers"];
  /** The EBS volume that pods write to: the image's last. */
  diskGiB?: number;
  /** It was launched under the fault `small-nodes`. */
  isSmall?: boolean;
}

export interface Reservation {
  id: string;
  type: string;
  zone: string;
  count: number;
  /** Only an instance that names it, or its group, runs in it. */
  isTargeted?: boolean;
  groupArn?: string;
}

/** The truth about an instance, which Describe calls may lag or hide. */
export interface Instance extends Place {
  id: string;
  /** `aws:///<zone>/<id>`. */
  providerID: string;
  state: InstanceState;
  image: string;
  /** What the image's kubelet reports. Undefined for an image that boots and never joins. */
  kubeletVersion: string | undefined;
  type: string;
  /** Absent for a type that the catalogue lacks. */
  hardware?: Hardware;
  /** The capacity reservation that it runs in. */
  reservation?: string;
  zone: string;
  subnetId: string;
  capacityType: CapacityType;
  launchedAt: number;
  tags: Record<string, string>;
  /** The tag `drover.io/cluster`. */
  cluster: string | undefined;
  /** Decoded. */
  userData: string;
  privateIp: string;
  privateDnsName: string;
  fleetId?: string;
  clientToken?: string;
  spotRequestId?: string;
  /** The launch template's data, with the fleet's overrides applied. */
  settings: RequestLaunchTemplateData;
  sourceDestCheck: boolean;
  impaired?: "instance" | "system";
  scheduled?: { code: "instance-retirement" | "system-reboot"; at: number }[];
  /** Set by a warning. */
  warning?: { at: number; deadline: number };
  /** When it stopped running, and who caused that. */
  ended?: { at: number; by: Caller | "ec2" | "hand" };
}

/** `started` is `running`. `stopped` and `terminated` come as the host goes down, at `stopping` and `shutting-down`. */
export type InstanceChange = "launched" | "started" | "stopped" | "terminated";
