import { DescribeInstanceTypeOfferingsCommand } from "@aws-sdk/client-ec2";
import { GetInstanceProfileCommand, IAMClient } from "@aws-sdk/client-iam";
import type { CapacityType, ResolvedClass } from "../../api/machine-class.ts";
import type { ResolveRequest } from "../contract.ts";
import { bootsOf } from "./boots.ts";
import { misfitOf } from "./bootstrap-fit.ts";
import { leastCapacity } from "./capacity.ts";
import { invalid, unless } from "./errors.ts";
import { type Network, resolveNetwork } from "./network.ts";
import type { Catalog } from "./offerings/catalog.ts";
import type { Findings, Zone } from "./resolved.ts";
import { allPages, type Session } from "./session.ts";
import { type AwsSpec, resourceOf } from "./spec.ts";

export const CAPACITY_TYPES: Record<AwsSpec["capacityType"], [CapacityType, ...CapacityType[]]> = {
  OnDemand: ["OnDemand"],
  Spot: ["Spot"],
  SpotWithFallback: ["Spot", "OnDemand"],
};

function zonesOf({ subnets }: Network): Zone[] {
  return [...new Set(subnets.map(({ zone }) => zone))].sort().map((name) => ({
    name,
    subnetIds: [...new Set(subnets.filter(({ zone }) => zone === name).map(({ id }) => id))].sort(),
  }));
}

/** A zone that offers none of the types is left out, or a balanced set would try to fill it forever. */
async function usableZones(session: Session, types: string[], all: Zone[]): Promise<Zone[]> {
  const input = { LocationType: "availability-zone" as const, Filters: [{ Name: "instance-type", Values: types }] };
  const pages = await allPages(session, "DescribeInstanceTypeOfferings", (NextToken, options) =>
    session.ec2.send(new DescribeInstanceTypeOfferingsCommand({ ...input, NextToken }), options),
  );
  const offerings = pages.flatMap((page) => page.InstanceTypeOfferings ?? []);
  const offered = new Set(offerings.map(({ Location, InstanceType }) => `${Location} ${InstanceType}`));

  const zones = all
    .map((zone) => ({ ...zone, instanceTypes: types.filter((type) => offered.has(`${zone.name} ${type}`)) }))
    .filter(({ instanceTypes }) => instanceTypes.length > 0);
  if (zones.length > 0) return zones;
  throw invalid(
    "instanceTypes",
    `none of these types is offered in the subnets' zones, ${all.map(({ name }) => name).join(", ")}`,
  );
}

async function checkProfile(session: Session, profile: AwsSpec["instanceProfile"]): Promise<void> {
  if (profile === undefined) return;
  const name = typeof profile === "string" ? profile : resourceOf(profile.arn);
  const command = new GetInstanceProfileCommand({ InstanceProfileName: name });
  const reply = await session
    .call("GetInstanceProfile", (options) => session.client(IAMClient).send(command, options))
    .catch(unless(/^NoSuchEntity/));
  if (reply && (typeof profile === "string" || reply.InstanceProfile?.Arn === profile.arn)) return;
  const wanted = typeof profile === "string" ? profile : profile.arn;
  throw invalid(
    "instanceProfile",
    `the instance profile ${wanted} does not exist in account ${session.cluster.account}`,
  );
}

/** One look-up follows another, so that a class with several faults always reports the same one. */
export async function resolveClass(
  session: Session,
  request: ResolveRequest<AwsSpec>,
  catalog: Catalog,
): Promise<ResolvedClass & Findings> {
  const { spec } = request;
  const { instanceTypes } = spec;
  const misfit = misfitOf(spec, request.bootstrapType);
  if (misfit) throw invalid(misfit.field, misfit.message);
  const { image, families, hosts } = await bootsOf(session, request, catalog);
  const network = await resolveNetwork(session, spec);
  const zones = instanceTypes ? await usableZones(session, instanceTypes, zonesOf(network)) : zonesOf(network);
  await checkProfile(session, spec.instanceProfile);

  return {
    image,
    zones: zones.map(({ name }) => name),
    instanceTypes: (instanceTypes ?? []).filter((type) => zones.some((zone) => zone.instanceTypes?.includes(type))),
    capacityTypes: [...CAPACITY_TYPES[spec.capacityType]],
    capacity: instanceTypes && leastCapacity(spec, hosts, session.cluster.region),
    parameters: { securityGroupIds: network.securityGroupIds, zones, ...(families && { families }) },
  };
}
