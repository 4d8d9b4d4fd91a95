import { DescribeSecurityGroupsCommand, DescribeSubnetsCommand, type Filter } from "@aws-sdk/client-ec2";
import { DescribeTargetGroupsCommand, ElasticLoadBalancingV2Client } from "@aws-sdk/client-elastic-load-balancing-v2";
import { DriverError } from "../contract.ts";
import { invalid, unless } from "./errors.ts";
import { allPages, type Session } from "./session.ts";
import { type AwsSpec, type Reference, resourceOf } from "./spec.ts";

/** The most that an interface can have, with the quota raised as far as it goes. */
const MAX_SECURITY_GROUPS = 16;

interface Resource {
  id: string;
  vpcId: string | undefined;
}

export interface Network {
  subnets: (Resource & { zone: string })[];
  securityGroupIds: string[];
}

interface Lookup<T> {
  field: "subnets" | "securityGroups";
  noun: string;
  idFilter: string;
  describe(session: Session, filters: Filter[]): Promise<T[]>;
}

const SUBNETS: Lookup<Network["subnets"][number]> = {
  field: "subnets",
  noun: "subnet",
  idFilter: "subnet-id",
  async describe(session, Filters) {
    const pages = await allPages(session, "DescribeSubnets", (NextToken, options) =>
      session.ec2.send(new DescribeSubnetsCommand({ Filters, NextToken }), options),
    );
    return pages
      .flatMap((page) => page.Subnets ?? [])
      .map(({ SubnetId = "", VpcId, AvailabilityZone = "" }) => ({
        id: SubnetId,
        vpcId: VpcId,
        zone: AvailabilityZone,
      }));
  },
};

const SECURITY_GROUPS: Lookup<Resource> = {
  field: "securityGroups",
  noun: "security group",
  idFilter: "group-id",
  async describe(session, Filters) {
    const pages = await allPages(session, "DescribeSecurityGroups", (NextToken, options) =>
      session.ec2.send(new DescribeSecurityGroupsCommand({ Filters, NextToken }), options),
    );
    return pages
      .flatMap((page) => page.SecurityGroups ?? [])
      .map(({ GroupId = "", VpcId }) => ({ id: GroupId, vpcId: VpcId }));
  },
};

const idIn = (reference: Exclude<Reference, { type: "Filters" }>): string =>
  reference.type === "ID" ? reference.id : resourceOf(reference.arn);

/** What each reference matches, which is never nothing. All that name an id share one call. */
async function matchesOf<T extends Resource>(
  session: Session,
  lookup: Lookup<T>,
  references: Reference[],
): Promise<T[][]> {
  const ids = references.flatMap((reference) => (reference.type === "Filters" ? [] : [idIn(reference)]));
  const named = ids.length === 0 ? [] : await lookup.describe(session, [{ Name: lookup.idFilter, Values: ids }]);
  const place = `account ${session.cluster.account}, ${session.cluster.region}`;

  const matches: T[][] = [];
  for (const [index, reference] of references.entries()) {
    const field = `${lookup.field}[${index}]`;
    if (reference.type !== "Filters") {
      const match = named.find(({ id }) => id === idIn(reference));
      if (!match) throw invalid(field, `the ${lookup.noun} ${idIn(reference)} does not exist in ${place}`);
      matches.push([match]);
      continue;
    }
    const filters = reference.filters.map(({ name, values }) => ({ Name: name, Values: values }));
    const found = await lookup.describe(session, filters).catch((error: unknown) => {
      const isBadFilter = error instanceof DriverError && error.code === "InvalidArgument";
      throw isBadFilter ? invalid(`${field}.filters`, error.message) : error;
    });
    const wanted = reference.filters.map(({ name, values }) => `${name}=${values.join(",")}`).join(" and ");
    if (found.length === 0) throw invalid(field, `no ${lookup.noun} matches ${wanted} in ${place}`);
    matches.push(found.toSorted((a, b) => (a.id < b.id ? -1 : 1)));
  }
  return matches;
}

function checkVpc(field: string, matches: Resource[][], first: Resource | undefined): void {
  for (const [index, resources] of matches.entries()) {
    const stray = resources.find(({ vpcId }) => vpcId !== first?.vpcId);
    if (!stray) continue;
    throw invalid(
      `${field}[${index}]`,
      `${stray.id} is in ${stray.vpcId}, but ${first?.id} is in another VPC, ${first?.vpcId}`,
    );
  }
}

async function describeTargetGroup(session: Session, arn: string, field: string): Promise<Resource> {
  const command = new DescribeTargetGroupsCommand({ TargetGroupArns: [arn] });
  const reply = await session
    .call("DescribeTargetGroups", (options) => session.client(ElasticLoadBalancingV2Client).send(command, options))
    .catch(unless(/^(TargetGroupNotFound|ValidationError)/));
  const group = reply?.TargetGroups?.[0];
  if (!group) throw invalid(field, `the target group ${arn} does not exist in ${session.cluster.region}`);
  if (group.TargetType !== "instance") throw invalid(field, `${arn} takes ${group.TargetType} targets, not instances`);
  return { id: arn, vpcId: group.VpcId };
}

export async function resolveNetwork(session: Session, spec: AwsSpec): Promise<Network> {
  const subnets = await matchesOf(session, SUBNETS, spec.subnets);
  const first = subnets[0]?.[0];
  checkVpc("subnets", subnets, first);

  const groups = await matchesOf(session, SECURITY_GROUPS, spec.securityGroups);
  checkVpc("securityGroups", groups, first);
  const securityGroupIds = [...new Set(groups.flat().map(({ id }) => id))].sort();
  if (securityGroupIds.length > MAX_SECURITY_GROUPS) {
    throw invalid(
      "securityGroups",
      `${securityGroupIds.length} groups match, and EC2 takes at most ${MAX_SECURITY_GROUPS}`,
    );
  }

  const targetGroups: Resource[][] = [];
  for (const [index, { arn }] of spec.targetGroups.entries()) {
    targetGroups.push([await describeTargetGroup(session, arn, `targetGroups[${index}]`)]);
  }
  checkVpc("targetGroups", targetGroups, first);

  return { subnets: subnets.flat(), securityGroupIds };
}
