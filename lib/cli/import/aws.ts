import type { JsonObject } from "../../kube/merge-patch.ts";
import type { Field } from "./fields.ts";

// What the AWS providers of Gardener, Cluster API and OpenShift have in common.

const WITHHELD_TAGS: [RegExp, string][] = [
  [/^kubernetes\.io\/role\//i, "Gardener terminates an instance that has this tag and no Machine of Gardener's"],
  [/^kubernetes\.io\/cluster\//i, "Drover sets the cluster's tag itself"],
  [/^(aws:|drover\.io\/|sigs\.k8s\.io\/cluster-api-provider-aws\/)/i, "it marks an owner, which a class cannot do"],
];

/** From a map, or from a list of names and values. */
export function tagsOf(tags: Field): Record<string, string> {
  const pairs = [
    ...tags.entries().map(([key, value]) => ({ key, value, whole: value })),
    ...tags.items().map((item) => ({ key: item.at("name").text() ?? "", value: item.at("value"), whole: item })),
  ];
  const kept = pairs.flatMap(({ key, value, whole }) => {
    const why = WITHHELD_TAGS.find(([pattern]) => pattern.test(key))?.[1];
    if (why) whole.drop(whole === value ? why : `${key}: ${why}`);
    return why || !key ? [] : [[key, String(value.text() ?? value.number() ?? value.flag() ?? "")]];
  });
  return Object.fromEntries(kept);
}

export const byId = (id: string | undefined): JsonObject | undefined => (id ? { type: "ID", id } : undefined);
export const byArn = (arn: string | undefined): JsonObject | undefined => (arn ? { type: "ARN", arn } : undefined);
export const byIdOrArn = (text: string | undefined): JsonObject | undefined =>
  text?.startsWith("arn:") ? byArn(text) : byId(text);

export function byTags(tags: Record<string, string[]>): JsonObject {
  return { type: "Filters", filters: Object.entries(tags).map(([key, values]) => ({ name: `tag:${key}`, values })) };
}

/** One of `id`, `arn` and `filters`. */
export function referenceOf(reference: Field): JsonObject | undefined {
  const direct = byId(reference.at("id").text()) ?? byArn(reference.at("arn").text());
  if (direct) return direct;
  const filters = reference
    .at("filters")
    .items()
    .map((filter) => ({
      name: filter.at("name").text(),
      values: filter
        .at("values")
        .items()
        .map((value) => value.text()),
    }));
  return filters.length > 0 ? { type: "Filters", filters } : undefined;
}

interface VolumeFields {
  deviceName?: string;
  size: Field;
  type: Field;
  /** The object that holds `iops`, `throughput` and `encrypted`. */
  ebs: Field;
  kmsKey?: JsonObject;
}

export function volumeOf({ deviceName, size, type, ebs, kmsKey }: VolumeFields): JsonObject {
  const kind = type.text();
  // Go writes 0 for a number that is not set.
  const amount = (field: Field, types: string[]): number | undefined => {
    if (!field.peek() || types.includes(kind ?? "gp3")) return field.number() || undefined;
    return void field.drop(`a ${kind} volume does not take it`);
  };
  return {
    deviceName,
    sizeGiB: size.number() || undefined,
    type: kind,
    iops: amount(ebs.at("iops"), ["gp3", "io1", "io2"]),
    throughput: amount(ebs.at("throughput"), ["gp3"]),
    encrypted: ebs.at("encrypted").flag() || (kmsKey ? true : ebs.at("encrypted").flag()),
    kmsKey,
  };
}

/** `spotMarketOptions` and `marketType`. */
export function marketOf(spec: Field): JsonObject {
  const [options, market] = [spec.at("spotMarketOptions"), spec.at("marketType")];
  if (market.peek() === "CapacityBlock") market.drop("Drover cannot launch into a capacity block");
  const isSpot = market.text() === "Spot" || options.exists;
  return {
    capacityType: isSpot ? "Spot" : "OnDemand",
    maxPrice: options.at("maxPrice").text() ?? options.at("maxPrice").number(),
    capacityReservation: byId(spec.at("capacityReservationId").text()),
  };
}

export function tenancyOf(tenancy: Field): string | undefined {
  return tenancy.peek() === "host" ? void tenancy.drop("Drover cannot launch onto a dedicated host") : tenancy.text();
}

export function metadataOptionsOf(options: Field): JsonObject {
  if (options.at("httpEndpoint").peek() === "enabled") options.at("httpEndpoint").skip();
  if (!options.at("httpTokens").peek()) options.advise(IMDS_DEFAULT);
  return {
    httpTokens: options.at("httpTokens").text(),
    httpPutResponseHopLimit: options.at("httpPutResponseHopLimit").number(),
  };
}

export const IMDS_DEFAULT =
  "new instances get Drover's default, IMDSv2 with a hop limit of 1; set metadataOptions if pods need more";
export const CREDENTIALS = "credentials are never copied; Drover uses the role that its stack makes";
export const REGION = "the region is the cluster's, in drover.yaml";

/** Only a reference is copied: user data is a secret, and its Secret may hold credentials too. */
export function userDataFrom(secret: Field, key: string): JsonObject | undefined {
  const name = secret.text();
  if (!name) return undefined;
  secret.advise(`carried over; make a Secret of this name in Drover's namespace that holds only its key ${key}`);
  return { type: "Custom", userDataSecretRef: { name, key } };
}
