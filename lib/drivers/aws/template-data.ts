import type {
  LaunchTemplateBlockDeviceMappingRequest,
  LaunchTemplateCapacityReservationSpecificationRequest,
  RequestLaunchTemplateData,
} from "@aws-sdk/client-ec2";
import type { CapacityType } from "../../api/machine-class.ts";
import type { Findings } from "./resolved.ts";
import type { Session } from "./session.ts";
import type { AwsSpec, Volume } from "./spec.ts";
import { ownershipTags, toTagList } from "./tags.ts";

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

/** A class's settings, as a launch template holds them. */
export function templateDataOf(
  session: Session,
  spec: AwsSpec,
  findings: Findings,
  capacityType: CapacityType,
): RequestLaunchTemplateData {
  const { instanceProfile: profile, placement, volumes } = spec;
  const { image, parameters } = findings;
  return {
    // A fleet overrides it for each type, where an alias has several.
    ImageId: Object.values(image.parameters.variants ?? {}).sort()[0] ?? image.id,
    IamInstanceProfile: typeof profile === "string" ? { Name: profile } : profile && { Arn: profile.arn },
    KeyName: spec.keyName,
    ...networkOf(spec, parameters.securityGroupIds),
    BlockDeviceMappings:
      volumes.length === 0 ? undefined : volumes.map((volume) => blockDevice(volume, image.parameters.rootDeviceName)),
    MetadataOptions: {
      HttpEndpoint: "enabled",
      HttpTokens: spec.metadataOptions.httpTokens,
      HttpPutResponseHopLimit: spec.metadataOptions.httpPutResponseHopLimit,
      // An account may turn them on by default, and then EC2 refuses every tag key with a slash.
      InstanceMetadataTags: "disabled",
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
}
