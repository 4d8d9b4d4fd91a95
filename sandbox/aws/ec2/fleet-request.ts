import type { RequestLaunchTemplateData } from "@aws-sdk/client-ec2";
import * as z from "zod";
import { isOffered } from "./catalog.ts";
import type { Ec2 } from "./ec2.ts";
import { type Image, volumesOf } from "./images.ts";
import { templateReference } from "./launch-templates.ts";
import type { Region, Subnet } from "./region.ts";
import { tagSpecifications } from "./tags.ts";

const override = z.strictObject({
  InstanceType: z.string(),
  SubnetId: z.string(),
  AvailabilityZone: z.string().optional(),
  ImageId: z.string().optional(),
  MaxPrice: z.string().optional(),
  Priority: z.number().optional(),
});
export type Override = z.infer<typeof override>;

export const fleetRequest = z.strictObject({
  Type: z.literal("instant"),
  ClientToken: z.string(),
  LaunchTemplateConfigs: z
    .array(
      z.strictObject({
        LaunchTemplateSpecification: templateReference.extend({
          Version: z.string().optional(),
          LaunchTemplateSpecificationUserData: z.string().optional(),
        }),
        Overrides: z.array(override).min(1),
      }),
    )
    .min(1),
  TargetCapacitySpecification: z.strictObject({
    TotalTargetCapacity: z.int().min(1),
    DefaultTargetCapacityType: z.enum(["spot", "on-demand"]),
  }),
  SpotOptions: z.strictObject({ AllocationStrategy: z.literal("price-capacity-optimized") }).optional(),
  OnDemandOptions: z
    .strictObject({
      AllocationStrategy: z.enum(["lowest-price", "prioritized"]).optional(),
      CapacityReservationOptions: z
        .strictObject({ UsageStrategy: z.literal("use-capacity-reservations-first") })
        .optional(),
    })
    .optional(),
  TagSpecifications: tagSpecifications("fleet", "instance", "volume", "network-interface"),
});
export type FleetRequest = z.infer<typeof fleetRequest>;

export interface Refusal {
  ErrorCode: string;
  ErrorMessage: string;
}

const refusal = (ErrorCode: string, ErrorMessage: string): Refusal => ({ ErrorCode, ErrorMessage });

function volumeProblem({ BlockDeviceMappings = [] }: RequestLaunchTemplateData, image: Image): string | undefined {
  for (const { DeviceName, Ebs = {} } of BlockDeviceMappings) {
    const least = volumesOf(image)[DeviceName ?? ""];
    const { VolumeType = "gp3", VolumeSize } = Ebs;
    if (least && VolumeSize !== undefined && VolumeSize < least) return "is smaller than its snapshot";
    if (!least && VolumeSize === undefined && !Ebs.SnapshotId) return "needs a size or a snapshot";
    if (Ebs.KmsKeyId && !Ebs.Encrypted) return "has a KMS key and is not encrypted";
    if (Ebs.Throughput !== undefined && VolumeType !== "gp3") return "cannot have a throughput";
    if (Ebs.Iops !== undefined && !/^(gp3|io)/.test(VolumeType)) return "cannot have IOPS";
    if (Ebs.Iops === undefined && VolumeType.startsWith("io")) return "needs IOPS";
  }
  return undefined;
}

/** Tags that the metadata service shows become parts of a path, so fewer characters are allowed in their keys. */
export function metadataTagRefusal(
  { behaviour }: Ec2,
  data: RequestLaunchTemplateData,
  keys: string[],
): Refusal | undefined {
  const setting = data.MetadataOptions?.InstanceMetadataTags;
  const areShown = setting ? setting === "enabled" : behaviour.metadataTagsByDefault;
  const key = areShown ? keys.find((each) => !/^[\w+=.,:@-]+$/.test(each)) : undefined;
  return key === undefined ? undefined : refusal("InvalidParameterValue", `'${key}' is not a valid tag key.`);
}

/** The subnet that a pool launches into, or why it cannot. An instant fleet reports that in a successful reply. */
export function placePool(ec2: Ec2, region: Region, data: RequestLaunchTemplateData, pool: Override): Subnet | Refusal {
  const subnet = region.subnets.find(({ id }) => id === pool.SubnetId);
  if (!subnet) return refusal("InvalidSubnetID.NotFound", `The subnet ID '${pool.SubnetId}' does not exist`);
  if ((pool.AvailabilityZone ?? subnet.zone) !== subnet.zone) {
    return refusal("InvalidParameterValue", `The subnet ${subnet.id} is not in ${pool.AvailabilityZone}`);
  }
  const type = ec2.catalog.get(pool.InstanceType);
  if (!type || !isOffered(type.name, subnet.zone)) {
    const message = `Your requested instance type (${pool.InstanceType}) is not supported in ${subnet.zone}.`;
    return refusal(type ? "Unsupported" : "InvalidFleetConfiguration", message);
  }
  const image = ec2.images.get(data.ImageId ?? "");
  if (!image) return refusal("InvalidAMIID.NotFound", `The image id '[${data.ImageId}]' does not exist`);
  if (image.architecture !== type.architecture) {
    return refusal("InvalidParameterValue", `The architecture of ${type.name} does not match that of ${image.id}`);
  }
  if (data.SecurityGroupIds?.length && data.NetworkInterfaces?.length) {
    return refusal("InvalidParameterCombination", "Network interfaces cannot go with instance-level security groups");
  }
  const groups = data.NetworkInterfaces?.flatMap(({ Groups = [] }) => Groups) ?? data.SecurityGroupIds;
  const group = groups?.find((id) => id !== region.securityGroupId);
  if (group) return refusal("InvalidGroup.NotFound", `The security group '${group}' does not exist`);
  const { Name, Arn } = data.IamInstanceProfile ?? {};
  const profile = Name ?? Arn?.split("/").at(-1);
  const isForeign = Arn !== undefined && Arn.split(":")[4] !== region.account;
  if (profile !== undefined && (isForeign || !ec2.profileRole(region.account, profile))) {
    return refusal("InvalidParameterValue", `Value (${Name ?? Arn}) for parameter iamInstanceProfile is invalid.`);
  }
  const problem = volumeProblem(data, image);
  return problem ? refusal("InvalidBlockDeviceMapping", `A volume ${problem}`) : subnet;
}
