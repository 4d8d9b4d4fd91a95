import { createHash } from "node:crypto";
import {
  CreateLaunchTemplateCommand,
  DeleteLaunchTemplateCommand,
  DescribeLaunchTemplatesCommand,
  type LaunchTemplateBlockDeviceMappingRequest,
  type LaunchTemplateCapacityReservationSpecificationRequest,
  type RequestLaunchTemplateData,
} from "@aws-sdk/client-ec2";
import type { CapacityType } from "../../api/machine-class.ts";
import { unless } from "./errors.ts";
import type { Findings } from "./resolved.ts";
import { allPages, type Session } from "./session.ts";
import type { AwsSpec, Volume } from "./spec.ts";
import { isOwnedBy, ownershipFilters, ownershipTags, tagsOf, toTagList } from "./tags.ts";

/** Spares the template of a launch that began after the classes in use were read. */
const GRACE_MS = 60 * 60_000;
/** Deletions draw on the same rate limit as launches. The rest waits for the next collection. */
const MAX_DELETIONS = 10;

/** Named by its content, so that it never changes, and whoever makes it first makes the right one. */
export interface Template {
  name: string;
  data: RequestLaunchTemplateData;
}

function blockDevice(volume: Volume, rootDeviceName: string): LaunchTemplateBlockDeviceMappingRequest {
  return {
    DeviceName: volume.deviceName ?? rootDeviceName,
    Ebs: {
      VolumeSize: volume.sizeGiB,
      VolumeType: volume.type,
      Iops: volume.iops,
      Throughput: volume.throughput,
      Encrypted: volume.encrypted,
      KmsKeyId: volume.kmsKey?.type === "ARN" ? volume.kmsKey.arn : volume.kmsKey?.id,
      SnapshotId: volume.snapshot?.id,
      DeleteOnTermination: volume.deleteOnTermination,
    },
  };
}

function reservationOf({
  capacityReservation: wish,
}: AwsSpec): LaunchTemplateCapacityReservationSpecificationRequest | undefined {
  if (!wish) return undefined;
  if (wish.type === "ID") return { CapacityReservationTarget: { CapacityReservationId: wish.id } };
  if (wish.type === "ARN") return { CapacityReservationTarget: { CapacityReservationResourceGroupArn: wish.arn } };
  return { CapacityReservationPreference: wish.type === "Open" ? "open" : "none" };
}

/** A public address is a setting of the interface, and then EC2 wants the groups there too. */
function networkOf({ publicIP }: AwsSpec, groups: string[]): RequestLaunchTemplateData {
  if (publicIP === undefined) return { SecurityGroupIds: groups };
  return {
    NetworkInterfaces: [
      { DeviceIndex: 0, AssociatePublicIpAddress: publicIP, Groups: groups, DeleteOnTermination: true },
    ],
  };
}

export function templateFor(session: Session, spec: AwsSpec, findings: Findings, capacityType: CapacityType): Template {
  const { instanceProfile: profile, placement, volumes } = spec;
  const { image, parameters } = findings;
  const data: RequestLaunchTemplateData = {
    ImageId: image.id,
    IamInstanceProfile: typeof profile === "string" ? { Name: profile } : profile && { Arn: profile.arn },
    KeyName: spec.keyName,
    ...networkOf(spec, parameters.securityGroupIds),
    BlockDeviceMappings:
      volumes.length === 0 ? undefined : volumes.map((volume) => blockDevice(volume, image.parameters.rootDeviceName)),
    MetadataOptions: {
      HttpEndpoint: "enabled",
      HttpTokens: spec.metadataOptions.httpTokens,
      HttpPutResponseHopLimit: spec.metadataOptions.httpPutResponseHopLimit,
    },
    Monitoring: spec.detailedMonitoring === undefined ? undefined : { Enabled: spec.detailedMonitoring },
    Placement: placement && {
      GroupName: placement.groupName,
      PartitionNumber: placement.partitionNumber,
      Tenancy: placement.tenancy,
    },
    CapacityReservationSpecification: capacityType === "OnDemand" ? reservationOf(spec) : undefined,
    // Only EC2's newest reference lets a fleet tag interfaces. A template can under every one.
    TagSpecifications: [
      { ResourceType: "network-interface", Tags: toTagList({ ...spec.tags, ...ownershipTags(session) }) },
    ],
  };
  const content = JSON.stringify([session.installation, session.cluster.name, data]);
  return { name: `drover-${createHash("sha256").update(content).digest("hex").slice(0, 32)}`, data };
}

export async function createTemplate(session: Session, { name, data }: Template): Promise<void> {
  const command = new CreateLaunchTemplateCommand({
    LaunchTemplateName: name,
    LaunchTemplateData: data,
    TagSpecifications: [{ ResourceType: "launch-template", Tags: toTagList(ownershipTags(session)) }],
  });
  await session
    .call("CreateLaunchTemplate", (options) => session.ec2.send(command, options))
    .catch(unless(/^InvalidLaunchTemplateName\.AlreadyExists/));
}

/** Deleting too much is harmless: a launch makes its template again, under the same name. Returns the names. */
export async function deleteUnusedTemplates(session: Session, inUse: Set<string>, now: number): Promise<string[]> {
  const input = { Filters: ownershipFilters(session), MaxResults: 200 };
  const pages = await allPages(session, "DescribeLaunchTemplates", (NextToken, options) =>
    session.ec2.send(new DescribeLaunchTemplatesCommand({ ...input, NextToken }), options),
  );
  const unused = pages
    .flatMap((page) => page.LaunchTemplates ?? [])
    .filter((template) => isOwnedBy(session, tagsOf(template)))
    .filter(({ CreateTime }) => CreateTime !== undefined && now - CreateTime.getTime() > GRACE_MS)
    .flatMap(({ LaunchTemplateName: name }) => (name && !inUse.has(name) ? [name] : []))
    .slice(0, MAX_DELETIONS);

  for (const name of unused) {
    const command = new DeleteLaunchTemplateCommand({ LaunchTemplateName: name });
    await session
      .call("DeleteLaunchTemplate", (options) => session.ec2.send(command, options))
      .catch(unless(/^InvalidLaunchTemplateName\.NotFound/));
  }
  return unused;
}
