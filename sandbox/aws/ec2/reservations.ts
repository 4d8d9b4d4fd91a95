import type { RequestLaunchTemplateData } from "@aws-sdk/client-ec2";
import * as z from "zod";
import { type Operations, operation } from "../cloud.ts";
import type { Reservation } from "../instance.ts";
import type { Ec2 } from "./ec2.ts";
import { isUp } from "./life-cycle.ts";
import { type Kind, notFound, query, search } from "./query.ts";
import type { Region } from "./region.ts";

const reservations: Kind<Reservation> = {
  idOf: ({ id }) => id,
  missing: notFound("InvalidCapacityReservationId", "cr"),
  pageSizes: [1, 1000],
  filters: { state: () => "active" },
};

const groupsOf = z.strictObject({ CapacityReservationId: z.string(), NextToken: z.undefined().optional() });

function roomIn(region: Region, { id, count }: Reservation): number {
  const inside = [...region.instances.values()].filter(({ instance }) => instance.reservation === id && isUp(instance));
  return count - inside.length;
}

/** The reservation that an on-demand instance with these settings would run in. */
export function reservationFor(
  region: Region,
  { CapacityReservationSpecification: wish }: RequestLaunchTemplateData,
  type: string,
  zone: string | undefined,
): Reservation | undefined {
  const target = wish?.CapacityReservationTarget;
  const isWanted = ({ id, groupArn, isTargeted }: Reservation): boolean => {
    if (!target) return !isTargeted && wish?.CapacityReservationPreference !== "none";
    return target.CapacityReservationId
      ? id === target.CapacityReservationId
      : groupArn === target.CapacityReservationResourceGroupArn;
  };
  return region.reservations.find(
    (each) => each.type === type && each.zone === zone && isWanted(each) && roomIn(region, each) > 0,
  );
}

export function reservationOperations({ pageOf, regionOf }: Ec2): Operations {
  return {
    DescribeCapacityReservations: operation(query, (input, caller) => {
      const region = regionOf(caller);
      const { items, next } = search(pageOf, reservations, region.reservations, input);
      const CapacityReservations = items.map((each) => ({
        CapacityReservationId: each.id,
        InstanceType: each.type,
        AvailabilityZone: each.zone,
        InstancePlatform: "Linux/UNIX",
        Tenancy: "default",
        State: "active",
        ReservationType: "default",
        InstanceMatchCriteria: each.isTargeted ? "targeted" : "open",
        TotalInstanceCount: each.count,
        AvailableInstanceCount: roomIn(region, each),
      }));
      return { CapacityReservations, NextToken: next };
    }),
    GetGroupsForCapacityReservation: operation(groupsOf, ({ CapacityReservationId }, caller) => {
      const found = regionOf(caller).reservations.find(({ id }) => id === CapacityReservationId);
      if (!found) throw reservations.missing([CapacityReservationId]);
      return { CapacityReservationGroups: found.groupArn ? [{ GroupArn: found.groupArn }] : [] };
    }),
  };
}
