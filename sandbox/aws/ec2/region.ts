import type { RequestLaunchTemplateData } from "@aws-sdk/client-ec2";
import { keyOf } from "../cloud.ts";
import { profileArn } from "../identities.ts";
import type { Instance, InstanceState, Place, Reservation } from "../instance.ts";
import type { RouteTable, SecurityGroup } from "../network-resources.ts";
import { createRandom } from "../random.ts";
import type { Seeded } from "../types.ts";

export interface Subnet {
  id: string;
  zone: string;
  tags: Record<string, string>;
  /** Its addresses are 10.<index>.0.0/16. */
  index: number;
  /** Host numbers: the next that was never used, and those given back. */
  nextHost: number;
  freedHosts: number[];
}

/** The subnets' addresses. The sandbox's pod and service networks lie outside it. */
export const VPC_CIDR = "10.0.0.0/10";

export interface LaunchTemplate {
  id: string;
  name: string;
  tags: Record<string, string>;
  data: RequestLaunchTemplateData;
  clientToken: string;
  createdAt: number;
  visibleAt: number;
}

/** An instance, and what EC2 keeps beside it. */
export interface Tracked {
  instance: Instance;
  subnet: Subnet;
  host: number;
  /** Each state, and from when reads show it. */
  history: { state: InstanceState; visibleAt: number }[];
  terminatedAt?: number;
  interruptionAction?: "terminate" | "stop" | "hibernate";
  cancelTransition?: () => void;
}

/** All that EC2 holds in one place. */
export interface Region extends Place, Omit<Seeded, "subnets"> {
  subnets: Subnet[];
  securityGroups: Map<string, SecurityGroup>;
  routeTables: RouteTable[];
  reservations: Reservation[];
  instances: Map<string, Tracked>;
  /** By name. */
  templates: Map<string, LaunchTemplate>;
}

const discoveryTags = { "drover.io/discovery": "nodes" };

export function addSubnet(region: Region, zone: string, tags: Record<string, string>): Subnet {
  const index = region.subnets.length;
  const id = `subnet-0${createRandom(index, keyOf(region, "subnet")).hex(16)}`;
  const subnet = { id, zone, tags, index, nextHost: 4, freedHosts: [] };
  region.subnets.push(subnet);
  return subnet;
}

/** The ids depend on the place and not on the seed, so a manifest that names one works in every run. */
export function seedRegion({ account, region: name }: Place): Region {
  const random = createRandom(0, keyOf({ account, region: name }));
  const region: Region = {
    account,
    region: name,
    vpcId: `vpc-0${random.hex(16)}`,
    securityGroupId: `sg-0${random.hex(16)}`,
    instanceProfileArn: profileArn(account, "nodes"),
    targetGroupArn: `arn:aws:elasticloadbalancing:${name}:${account}:targetgroup/nodes/${random.hex(16)}`,
    subnets: [],
    securityGroups: new Map(),
    routeTables: [],
    reservations: [],
    instances: new Map(),
    templates: new Map(),
  };
  const id = region.securityGroupId;
  region.securityGroups.set(id, {
    id,
    name: "nodes",
    tags: discoveryTags,
    rules: [],
    visibleAt: 0,
    heldUntil: Infinity,
  });
  const tags = { ...discoveryTags, "kubernetes.io/role/elb": "1", "kubernetes.io/role/internal-elb": "1" };
  for (const letter of "abc") addSubnet(region, name + letter, tags);
  return region;
}

export const zonesOf = (region: Region): string[] => [...new Set(region.subnets.map(({ zone }) => zone))];
