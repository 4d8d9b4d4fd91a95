import {
  DescribeInstanceTypeOfferingsCommand,
  DescribeInstanceTypesCommand,
  DescribeSpotPriceHistoryCommand,
} from "@aws-sdk/client-ec2";
import { type Hardware, hardwareOf } from "../hardware.ts";
import type { Session } from "../session.ts";
import { type Listing, readerOf } from "./listings.ts";
import { type ListPrice, listPricesPage } from "./price-list.ts";

const HOUR_MS = 3_600_000;

/** One instance type in one zone. */
export interface Placed {
  type: string;
  zone: string;
}

export type SpotPrice = Placed & { price: number; since: number };

/** What an account can buy in a region. */
export interface Catalog {
  types(): Promise<Hardware[]>;
  places(): Promise<Placed[]>;
  onDemandPrices(): Promise<ListPrice[]>;
  spotPrices(): Promise<SpotPrice[]>;
}

const TYPES: Listing<Hardware> = {
  periodMs: 12 * HOUR_MS,
  restMs: 0,
  async page(session, NextToken) {
    const command = new DescribeInstanceTypesCommand({ MaxResults: 100, NextToken });
    const page = await session.call("DescribeInstanceTypes", (options) => session.ec2.send(command, options));
    const bootable = page.InstanceTypes?.filter((type) => type.SupportedVirtualizationTypes?.includes("hvm") ?? true);
    return { items: bootable?.map(hardwareOf) ?? [], token: page.NextToken };
  },
};

const PLACES: Listing<Placed> = {
  periodMs: 12 * HOUR_MS,
  restMs: 0,
  async page(session, NextToken) {
    const input = { LocationType: "availability-zone" as const, MaxResults: 1000, NextToken };
    const page = await session.call("DescribeInstanceTypeOfferings", (options) =>
      session.ec2.send(new DescribeInstanceTypeOfferingsCommand(input), options),
    );
    const items = page.InstanceTypeOfferings?.map(({ InstanceType = "", Location = "" }) => ({
      type: InstanceType,
      zone: Location,
    }));
    return { items: items ?? [], token: page.NextToken };
  },
};

const SPOT_PRICES: Listing<SpotPrice> = {
  periodMs: HOUR_MS,
  restMs: HOUR_MS,
  async page(session, NextToken, began) {
    // The history from a moment on starts with the prices that held then.
    const input = { ProductDescriptions: ["Linux/UNIX"], StartTime: new Date(began), MaxResults: 1000, NextToken };
    const page = await session.call("DescribeSpotPriceHistory", (options) =>
      session.ec2.send(new DescribeSpotPriceHistoryCommand(input), options),
    );
    const items = (page.SpotPriceHistory ?? []).map((entry) => ({
      type: entry.InstanceType ?? "",
      zone: entry.AvailabilityZone ?? "",
      price: Number(entry.SpotPrice),
      since: entry.Timestamp?.getTime() ?? 0,
    }));
    return { items: items.filter(({ price }) => price > 0), token: page.NextToken };
  },
};

/** The catalogues that one process has read. It reads each part when that is first asked for. */
export function createCatalogs(): (session: Session, now: number) => Catalog {
  const types = readerOf(TYPES);
  const places = readerOf(PLACES);
  const spotPrices = readerOf(SPOT_PRICES);
  const onDemandPrices = readerOf({ periodMs: 12 * HOUR_MS, restMs: HOUR_MS, page: listPricesPage });
  return (session, now) => ({
    types: () => types(session, now),
    places: () => places(session, now),
    onDemandPrices: () => onDemandPrices(session, now),
    spotPrices: () => spotPrices(session, now),
  });
}
