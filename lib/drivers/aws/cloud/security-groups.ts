import {
  AuthorizeSecurityGroupIngressCommand,
  CreateSecurityGroupCommand,
  DeleteSecurityGroupCommand,
  DescribeSecurityGroupsCommand,
  type Instance as Ec2Instance,
  type Filter,
  type IpPermission,
  RevokeSecurityGroupIngressCommand,
  type SecurityGroup,
} from "@aws-sdk/client-ec2";
import { unless } from "../errors.ts";
import { allPages, type Session } from "../session.ts";
import { ownershipFilters, tagsOf, toTagList } from "../tags.ts";
import type { Blueprint, Lane } from "./blueprint.ts";
import { callEc2 } from "./calls.ts";
import { isTaggedFor, taggedFor } from "./cluster-tag.ts";
import { partNameOf, partTagsOf, serviceOf } from "./parts.ts";

/** One protocol, one range of ports and one source. */
type Rule = IpPermission;

async function describeGroups(session: Session, Filters: Filter[]): Promise<SecurityGroup[]> {
  const pages = await allPages(session, "DescribeSecurityGroups", (NextToken, options) =>
    session.ec2.send(new DescribeSecurityGroupsCommand({ Filters, MaxResults: 1000, NextToken }), options),
  );
  return pages.flatMap((page) => page.SecurityGroups ?? []);
}

/** The load balancers' own groups: that of one Service, or all. */
export async function balancerGroups(session: Session, service?: string): Promise<SecurityGroup[]> {
  const groups = await describeGroups(session, ownershipFilters(session));
  return groups.filter((group) => {
    const owner = serviceOf(session, tagsOf(group));
    return owner !== undefined && owner === (service ?? owner);
  });
}

export async function createBalancerGroup(session: Session, service: string, VpcId: string): Promise<SecurityGroup> {
  const command = new CreateSecurityGroupCommand({
    VpcId,
    GroupName: partNameOf(session, service),
    Description: `Load balancer of the Service ${service}`,
    TagSpecifications: [{ ResourceType: "security-group", Tags: toTagList(partTagsOf(session, service)) }],
  });
  const { GroupId } = await callEc2(session, "CreateSecurityGroup", (ec2, options) => ec2.send(command, options));
  return { GroupId, VpcId };
}

function rulesOf({ IpPermissions = [] }: SecurityGroup): Rule[] {
  return IpPermissions.flatMap(({ IpProtocol, FromPort, ToPort, ...sources }) =>
    [
      ...(sources.IpRanges ?? []).map(({ CidrIp }) => ({ IpRanges: [{ CidrIp }] })),
      ...(sources.Ipv6Ranges ?? []).map(({ CidrIpv6 }) => ({ Ipv6Ranges: [{ CidrIpv6 }] })),
      ...(sources.PrefixListIds ?? []).map(({ PrefixListId }) => ({ PrefixListIds: [{ PrefixListId }] })),
      ...(sources.UserIdGroupPairs ?? []).map(({ GroupId }) => ({ UserIdGroupPairs: [{ GroupId }] })),
    ].map((source) => ({ IpProtocol, FromPort, ToPort, ...source })),
  );
}

const ruleFor = (IpProtocol: string, port: number, source: Rule): Rule => ({
  IpProtocol,
  FromPort: port,
  ToPort: port,
  ...source,
});

const transportsOf = ({ protocol }: Lane): string[] =>
  protocol === "TCP_UDP" ? ["tcp", "udp"] : [protocol === "UDP" ? "udp" : "tcp"];

function without(rules: Rule[], others: Rule[]): Rule[] {
  const known = new Set(others.map((rule) => JSON.stringify(rule)));
  return rules.filter((rule) => !known.has(JSON.stringify(rule)) && known.add(JSON.stringify(rule)));
}

/** The changes that take the rules of one group to what is wanted. */
export interface RuleChange {
  GroupId: string | undefined;
  open: Rule[];
  close: Rule[];
}

const changeOf = ({ GroupId }: SecurityGroup, present: Rule[], wanted: Rule[]): RuleChange => ({
  GroupId,
  open: without(wanted, present),
  close: without(present, wanted),
});

/** Every rule of the load balancer's own group is Drover's. */
export function clientRules(group: SecurityGroup, { lanes, sourceRanges }: Blueprint): RuleChange {
  const wanted = lanes.flatMap((lane) =>
    transportsOf(lane).flatMap((transport) =>
      sourceRanges.map((CidrIp) => ruleFor(transport, lane.port, { IpRanges: [{ CidrIp }] })),
    ),
  );
  return changeOf(group, rulesOf(group), wanted);
}

export async function nodeGroups(session: Session): Promise<SecurityGroup[]> {
  const groups = await describeGroups(session, [taggedFor(session.cluster)]);
  return groups.filter((group) => isTaggedFor(session.cluster, tagsOf(group)));
}

export const isIn = (instance: Ec2Instance, group: SecurityGroup): boolean =>
  instance.SecurityGroups?.some(({ GroupId }) => GroupId === group.GroupId) ?? false;

const rulesFrom = (group: SecurityGroup, source: SecurityGroup): Rule[] =>
  rulesOf(group).filter((rule) => rule.UserIdGroupPairs?.[0]?.GroupId === source.GroupId);

/** In the nodes' groups, Drover's rules are those whose source is the load balancer's group. */
export function nodeRules(
  groups: SecurityGroup[],
  source: SecurityGroup,
  { lanes, healthCheck }: Blueprint,
  targets: Ec2Instance[],
): RuleChange[] {
  const from = { UserIdGroupPairs: [{ GroupId: source.GroupId }] };
  const wanted = lanes.flatMap((lane) => [
    ...transportsOf(lane).map((transport) => ruleFor(transport, lane.nodePort, from)),
    ruleFor("tcp", Number(healthCheck.HealthCheckPort) || lane.nodePort, from),
  ]);
  return groups
    .filter((group) => rulesFrom(group, source).length > 0 || targets.some((instance) => isIn(instance, group)))
    .map((group) => changeOf(group, rulesFrom(group, source), wanted));
}

export async function openRules(session: Session, { GroupId, open }: RuleChange): Promise<void> {
  const command = new AuthorizeSecurityGroupIngressCommand({ GroupId, IpPermissions: open });
  if (open.length === 0) return;
  await callEc2(session, "AuthorizeSecurityGroupIngress", (ec2, options) => ec2.send(command, options));
}

export async function closeRules(session: Session, { GroupId, close }: RuleChange): Promise<void> {
  const command = new RevokeSecurityGroupIngressCommand({ GroupId, IpPermissions: close });
  if (close.length === 0) return;
  await callEc2(session, "RevokeSecurityGroupIngress", (ec2, options) => ec2.send(command, options));
}

/** A group cannot go while a rule names it, nor until the load balancer's interfaces have gone. */
export async function deleteBalancerGroup(session: Session, group: SecurityGroup): Promise<void> {
  for (const other of await nodeGroups(session))
    await closeRules(session, changeOf(other, rulesFrom(other, group), []));
  const command = new DeleteSecurityGroupCommand({ GroupId: group.GroupId });
  await callEc2(session, "DeleteSecurityGroup", (ec2, options) => ec2.send(command, options)).catch(
    unless(/^InvalidGroup\.NotFound$/),
  );
}
