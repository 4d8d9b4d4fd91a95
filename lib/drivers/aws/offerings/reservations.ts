import {
  type CapacityReservation,
  DescribeCapacityReservationsCommand,
  GetGroupsForCapacityReservationCommand,
} from "@aws-sdk/client-ec2";
import type { OfferingsReply } from "../../contract.ts";
import { asDriverError } from "../../reactions.ts";
import { allPages, type Session } from "../session.ts";
import type { AwsSpec } from "../spec.ts";

export interface Reservations {
  /** How many more instances of a type are paid for already in a zone. */
  roomFor(type: string, zone: string): number;
  error?: OfferingsReply["error"];
}

/** Whether an ordinary on-demand instance of this class can run in it. A Capacity Block needs a launch of another kind. */
function suits({ placement }: AwsSpec, reservation: CapacityReservation): boolean {
  const { InstancePlatform, Tenancy, ReservationType = "default", PlacementGroupArn: group } = reservation;
  return (
    InstancePlatform === "Linux/UNIX" &&
    Tenancy === (placement?.tenancy ?? "default") &&
    ReservationType === "default" &&
    !reservation.Interruptible &&
    !reservation.OutpostArn &&
    (group ? group.endsWith(`/${placement?.groupName}`) : !placement?.groupName)
  );
}

async function isInGroup(session: Session, { CapacityReservationId }: CapacityReservation, arn: string) {
  const pages = await allPages(session, "GetGroupsForCapacityReservation", (NextToken, options) =>
    session.ec2.send(new GetGroupsForCapacityReservationCommand({ CapacityReservationId, NextToken }), options),
  );
  return pages.some((page) => page.CapacityReservationGroups?.some(({ GroupArn }) => GroupArn === arn));
}

/** Those that EC2 would put the class's instances in. Without a `capacityReservation`, those are the open ones. */
async function usableBy(session: Session, spec: AwsSpec): Promise<CapacityReservation[]> {
  const { capacityReservation: wish = { type: "Open" } } = spec;
  if (wish.type === "None" || spec.capacityType === "Spot") return [];
  const input = { Filters: [{ Name: "state", Values: ["active"] }], MaxResults: 1000 };
  const pages = await allPages(session, "DescribeCapacityReservations", (NextToken, options) =>
    session.ec2.send(new DescribeCapacityReservationsCommand({ ...input, NextToken }), options),
  );
  const free = pages
    .flatMap((page) => page.CapacityReservations ?? [])
    .filter((each) => each.AvailableInstanceCount && suits(spec, each));
  if (wish.type === "ID") return free.filter(({ CapacityReservationId }) => CapacityReservationId === wish.id);
  if (wish.type !== "ARN") return free.filter(({ InstanceMatchCriteria }) => InstanceMatchCriteria === "open");

  const members: CapacityReservation[] = [];
  for (const each of free) if (await isInGroup(session, each, wish.arn)) members.push(each);
  return members;
}

/** Read afresh each time, since every launch changes them. */
export async function reservationsOf(session: Session, spec: AwsSpec): Promise<Reservations> {
  try {
    const usable = await usableBy(session, spec);
    return {
      roomFor: (type, zone) =>
        usable
          .filter(({ InstanceType, AvailabilityZone }) => InstanceType === type && AvailabilityZone === zone)
          .reduce((sum, { AvailableInstanceCount = 0 }) => sum + AvailableInstanceCount, 0),
    };
  } catch (thrown) {
    const { code, message } = asDriverError(thrown);
    return {
      roomFor: () => 0,
      error: { code, message: `capacity reservations cannot be read, so none is counted on: ${message}` },
    };
  }
}
