import { DescribeSubnetsCommand, type Filter, type Subnet } from "@aws-sdk/client-ec2";
import { standardTagOf } from "../../../api/cluster.ts";
import { DriverError } from "../../contract.ts";
import { allPages, type Session } from "../session.ts";
import { tagsOf } from "../tags.ts";
import { badAnnotation } from "./annotations.ts";
import type { Blueprint } from "./blueprint.ts";
import { isTaggedFor } from "./cluster-tag.ts";

const ROLES = { internal: "kubernetes.io/role/internal-elb", "internet-facing": "kubernetes.io/role/elb" };

export interface Placement {
  vpcId: string;
  /** One for each zone. */
  subnets: { id: string; zone: string }[];
}

async function describeSubnets(session: Session, Filters: Filter[]): Promise<Subnet[]> {
  const pages = await allPages(session, "DescribeSubnets", (NextToken, options) =>
    session.ec2.send(new DescribeSubnetsCommand({ Filters, MaxResults: 1000, NextToken }), options),
  );
  return pages.flatMap((page) => page.Subnets ?? []);
}

async function named(session: Session, names: string[], inVpc: Filter[]): Promise<Subnet[]> {
  const isId = (name: string): boolean => /^subnet-[0-9a-f]+$/.test(name);
  const find = async (Name: string, Values: string[]): Promise<Subnet[]> =>
    Values.length > 0 ? describeSubnets(session, [{ Name, Values }, ...inVpc]) : [];
  const byName = names.filter((name) => !isId(name));
  const found = [...(await find("subnet-id", names.filter(isId))), ...(await find("tag:Name", byName))];
  const subnets = names.map((name) => {
    const [subnet, other] = found.filter((each) => name === (isId(name) ? each.SubnetId : tagsOf(each).Name));
    if (subnet && !other) return subnet;
    throw badAnnotation(
      "subnets",
      `${JSON.stringify(name)} names ${other ? "several subnets" : "no subnet"} of the VPC`,
    );
  });
  if (new Set(subnets.map((subnet) => subnet.AvailabilityZone)).size === subnets.length) return subnets;
  throw badAnnotation("subnets", "names two subnets of one zone");
}

/** In each zone the cluster's own subnet comes before a shared one, and one that is another cluster's never. */
async function discovered(session: Session, role: string, inVpc: Filter[]): Promise<Subnet[]> {
  const isOwn = (subnet: Subnet): boolean => isTaggedFor(session.cluster, tagsOf(subnet));
  const isShared = (subnet: Subnet): boolean =>
    inVpc.length > 0 && !Object.keys(tagsOf(subnet)).some((key) => key.startsWith("kubernetes.io/cluster/"));
  const candidates = (await describeSubnets(session, [{ Name: "tag-key", Values: [role] }, ...inVpc]))
    .filter((subnet) => ["", "1"].includes(tagsOf(subnet)[role] ?? "") && (isOwn(subnet) || isShared(subnet)))
    .sort((a, b) => +isOwn(b) - +isOwn(a) || (`${a.SubnetId}` < `${b.SubnetId}` ? -1 : 1));
  const zoneOf = (subnet: Subnet): string => `${subnet.VpcId} ${subnet.AvailabilityZone}`;
  return candidates.filter((subnet) => candidates.find((each) => zoneOf(each) === zoneOf(subnet)) === subnet);
}

/** Where the load balancer goes. Until the cluster's VPC is known from a Node, only the cluster's own subnets count. */
export async function placementOf(
  session: Session,
  blueprint: Blueprint,
  vpcId: string | undefined,
): Promise<Placement> {
  const role = ROLES[blueprint.scheme];
  const inVpc = vpcId ? [{ Name: "vpc-id", Values: [vpcId] }] : [];
  const subnets = await (blueprint.subnets.length > 0
    ? named(session, blueprint.subnets, inVpc)
    : discovered(session, role, inVpc));
  const [vpc, other] = new Set(subnets.map((subnet) => subnet.VpcId));
  if (!vpc || other) {
    const message = vpcId
      ? `no subnet of ${vpcId} has the tag ${role} and is free for this cluster to use`
      : `no Node shows the cluster's VPC yet, and no one VPC has subnets tagged ${role} and ${standardTagOf(session.cluster)}`;
    throw new DriverError("FailedPrecondition", message);
  }
  if (blueprint.allocations.length > 0 && blueprint.allocations.length !== subnets.length) {
    throw badAnnotation("eip-allocations", `give one for each of the ${subnets.length} subnets`);
  }
  const listed = subnets.map(({ SubnetId = "", AvailabilityZone = "" }) => ({ id: SubnetId, zone: AvailabilityZone }));
  return { vpcId: vpc, subnets: listed };
}
