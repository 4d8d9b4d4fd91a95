import type { RequestLaunchTemplateData } from "@aws-sdk/client-ec2";
import type { Hardware } from "../instance.ts";
import type { Ec2 } from "./ec2.ts";
import { volumesOf } from "./images.ts";

export function hardwareOf(
  ec2: Ec2,
  typeName: string,
  imageId: string,
  { BlockDeviceMappings }: RequestLaunchTemplateData,
): Hardware | undefined {
  const type = ec2.catalog.get(typeName);
  const image = ec2.images.get(imageId);
  const [device, sizeGiB] = Object.entries(volumesOf(image)).at(-1) ?? [];
  const diskGiB = BlockDeviceMappings?.find(({ DeviceName }) => DeviceName === device)?.Ebs?.VolumeSize ?? sizeGiB;
  return type && { type, drivers: image?.drivers, diskGiB, isSmall: ec2.faults.has("small-nodes") };
}
