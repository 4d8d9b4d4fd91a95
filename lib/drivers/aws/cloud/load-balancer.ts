import {
  CreateLoadBalancerCommand,
  DeleteLoadBalancerCommand,
  DescribeLoadBalancerAttributesCommand,
  DescribeLoadBalancersCommand,
  type LoadBalancer,
  ModifyLoadBalancerAttributesCommand,
  SetSubnetsCommand,
  type SubnetMapping,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import { unless } from "../errors.ts";
import type { Session } from "../session.ts";
import type { Blueprint } from "./blueprint.ts";
import { callElb, elbPages } from "./calls.ts";
import {
  addTags,
  changedAttributes,
  elbTagsOf,
  partNameOf,
  partTagsOf,
  prefixOf,
  type Tagged,
  withTags,
} from "./parts.ts";
import type { Placement } from "./subnets.ts";

/** That of one Service, or all that are named like this cluster's. */
export async function findLoadBalancers(session: Session, service?: string): Promise<Tagged<LoadBalancer>[]> {
  const Names = service === undefined ? undefined : [partNameOf(session, service)];
  const pages = await elbPages(session, "DescribeLoadBalancers", (elb, Marker, options) =>
    elb.send(new DescribeLoadBalancersCommand({ Names, Marker }), options),
  ).catch(unless(/^LoadBalancerNotFound/));
  const all = pages?.flatMap((page) => page.LoadBalancers ?? []) ?? [];
  const named = all.filter(({ LoadBalancerName }) => LoadBalancerName?.startsWith(prefixOf(session)));
  return withTags(session, named, (balancer) => balancer.LoadBalancerArn);
}

const mappingsOf = ({ subnets }: Placement, { allocations }: Blueprint): SubnetMapping[] =>
  subnets.map(({ id }, i) => ({ SubnetId: id, AllocationId: allocations[i] }));

/** An NLB that is made without a security group can never be given one. */
export async function createLoadBalancer(
  session: Session,
  service: string,
  blueprint: Blueprint,
  { groupId, ...placement }: Placement & { groupId: string },
): Promise<Tagged<LoadBalancer>> {
  const tags = { ...blueprint.tags, ...partTagsOf(session, service) };
  const command = new CreateLoadBalancerCommand({
    Name: partNameOf(session, service),
    Type: "network",
    Scheme: blueprint.scheme,
    SubnetMappings: mappingsOf(placement, blueprint),
    SecurityGroups: [groupId],
    Tags: elbTagsOf(tags),
  });
  const reply = await callElb(session, "CreateLoadBalancer", (elb, options) => elb.send(command, options));
  const [part = {}] = reply.LoadBalancers ?? [];
  return { arn: part.LoadBalancerArn ?? "", part, tags };
}

/** Leaving a subnet breaks its connections, so discovery only adds zones. Named subnets are followed exactly. */
async function moveTo(
  session: Session,
  { arn, part }: Tagged<LoadBalancer>,
  blueprint: Blueprint,
  placement: Placement,
) {
  const zones = part.AvailabilityZones ?? [];
  const present = zones.map(({ SubnetId, LoadBalancerAddresses }) => ({
    SubnetId,
    AllocationId: LoadBalancerAddresses?.[0]?.AllocationId,
  }));
  const isNew = (_: unknown, i: number): boolean =>
    !zones.some(({ ZoneName }) => ZoneName === placement.subnets[i]?.zone);
  const wanted = mappingsOf(placement, blueprint);
  const SubnetMappings = blueprint.subnets.length > 0 ? wanted : [...present, ...wanted.filter(isNew)];
  const idsOf = (mappings: SubnetMapping[]): string => String(mappings.map(({ SubnetId }) => SubnetId).sort());
  if (idsOf(SubnetMappings) === idsOf(present)) return;
  const command = new SetSubnetsCommand({ LoadBalancerArn: arn, SubnetMappings });
  await callElb(session, "SetSubnets", (elb, options) => elb.send(command, options));
}

export async function updateLoadBalancer(
  session: Session,
  balancer: Tagged<LoadBalancer>,
  blueprint: Blueprint,
  placement: Placement,
): Promise<void> {
  const LoadBalancerArn = balancer.arn;
  const present = await callElb(session, "DescribeLoadBalancerAttributes", (elb, options) =>
    elb.send(new DescribeLoadBalancerAttributesCommand({ LoadBalancerArn }), options),
  );
  const Attributes = changedAttributes(present.Attributes, blueprint.attributes);
  if (Attributes.length > 0) {
    const command = new ModifyLoadBalancerAttributesCommand({ LoadBalancerArn, Attributes });
    await callElb(session, "ModifyLoadBalancerAttributes", (elb, options) => elb.send(command, options));
  }
  await addTags(session, balancer, blueprint.tags);
  await moveTo(session, balancer, blueprint, placement);
}

/** Its listeners go with it. */
export async function deleteLoadBalancer(session: Session, LoadBalancerArn: string): Promise<void> {
  const command = new DeleteLoadBalancerCommand({ LoadBalancerArn });
  await callElb(session, "DeleteLoadBalancer", (elb, options) => elb.send(command, options));
}
