import { DescribeInstanceAttributeCommand, DescribeInstancesCommand, type EC2Client } from "@aws-sdk/client-ec2";
import * as z from "zod";
import { TAG } from "../../lib/api/names.ts";
import type { CloudState } from "../aws/types.ts";
import type { NodeHost } from "../kubelet/registration.ts";
import { REGION } from "./account.ts";

const KUBELET_VERSION = "v1.34.1";

const described = z.object({
  InstanceId: z.string(),
  State: z.object({ Name: z.enum(["pending", "running", "stopping", "stopped", "shutting-down", "terminated"]) }),
  ImageId: z.string(),
  InstanceType: z.string(),
  Placement: z.object({ AvailabilityZone: z.string() }),
  InstanceLifecycle: z.string().optional(),
  LaunchTime: z.date(),
  PrivateIpAddress: z.string().default(""),
  PrivateDnsName: z.string().default(""),
  SecurityGroups: z.array(z.object({ GroupName: z.string().optional() })).default([]),
  Tags: z.array(z.object({ Key: z.string(), Value: z.string().default("") })).default([]),
});

export interface EmulatedInstance {
  summary: CloudState["instances"][number];
  host: NodeHost & { cluster: string | undefined };
  /** Whether it is in any security group but the VPC's default. */
  hasGroups: boolean;
}

/** The instances of one installation. Those of `badImage` have no kubelet. */
export async function listInstances(
  ec2: EC2Client,
  installation: string,
  badImage?: string,
): Promise<EmulatedInstance[]> {
  const Filters = [{ Name: `tag:${TAG.installation}`, Values: [installation] }];
  const { Reservations = [] } = await ec2.send(new DescribeInstancesCommand({ Filters }));
  const instances = Reservations.flatMap(({ Instances = [] }) => Instances).map((each) => described.parse(each));

  return instances.map(({ InstanceId: id, ImageId: image, InstanceType: type, ...instance }) => {
    const tags = Object.fromEntries(instance.Tags.map(({ Key, Value }) => [Key, Value]));
    const common = { cluster: tags[TAG.cluster], type, zone: instance.Placement.AvailabilityZone };
    return {
      summary: {
        id,
        ...common,
        state: instance.State.Name,
        image,
        capacityType: instance.InstanceLifecycle === "spot" ? "Spot" : "OnDemand",
        launchedAt: instance.LaunchTime.getTime(),
        tags,
      },
      host: {
        ...common,
        region: REGION,
        providerID: `aws:///${common.zone}/${id}`,
        kubeletVersion: image === badImage ? undefined : KUBELET_VERSION,
        privateIp: instance.PrivateIpAddress,
        privateDnsName: instance.PrivateDnsName,
        userData: "",
      },
      hasGroups: instance.SecurityGroups.some(({ GroupName }) => GroupName !== "default"),
    };
  });
}

export async function userDataOf(ec2: EC2Client, InstanceId: string): Promise<string> {
  const { UserData } = await ec2.send(new DescribeInstanceAttributeCommand({ InstanceId, Attribute: "userData" }));
  return Buffer.from(UserData?.Value ?? "", "base64").toString();
}
