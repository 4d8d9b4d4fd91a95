import type { LaunchTemplate as Described } from "@aws-sdk/client-ec2";
import * as z from "zod";
import { type Operations, operation } from "../cloud.ts";
import { awsError } from "../errors.ts";
import type { Ec2 } from "./ec2.ts";
import { ids, type Kind, query, search } from "./query.ts";
import type { LaunchTemplate, Region } from "./region.ts";
import { checkTags, tagList, tagSpecifications, tagsFor } from "./tags.ts";

const some = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();
const [text, whole, flag] = [z.string(), z.int(), z.boolean()];
const toggle = z.enum(["enabled", "disabled"]);

const templateData = some({
  ImageId: text,
  KeyName: text,
  UserData: text,
  EbsOptimized: flag,
  IamInstanceProfile: some({ Name: text, Arn: text }),
  SecurityGroupIds: z.array(text),
  NetworkInterfaces: z.array(
    some({ DeviceIndex: whole, AssociatePublicIpAddress: flag, Groups: z.array(text), DeleteOnTermination: flag }),
  ),
  BlockDeviceMappings: z.array(
    z.strictObject({
      DeviceName: text,
      Ebs: some({
        VolumeSize: whole,
        VolumeType: z.enum(["gp2", "gp3", "io1", "io2", "sc1", "st1", "standard"]),
        Iops: whole,
        Throughput: whole,
        Encrypted: flag,
        KmsKeyId: text,
        SnapshotId: text,
        DeleteOnTermination: flag,
      }),
    }),
  ),
  MetadataOptions: some({
    HttpEndpoint: toggle,
    HttpTokens: z.enum(["optional", "required"]),
    HttpPutResponseHopLimit: whole.min(1).max(64),
    HttpProtocolIpv6: toggle,
    InstanceMetadataTags: toggle,
  }),
  Placement: some({ GroupName: text, PartitionNumber: whole, Tenancy: z.enum(["default", "dedicated", "host"]) }),
  CapacityReservationSpecification: some({
    CapacityReservationPreference: z.enum(["open", "none", "capacity-reservations-only"]),
    CapacityReservationTarget: some({ CapacityReservationId: text, CapacityReservationResourceGroupArn: text }),
  }),
  Monitoring: some({ Enabled: flag }),
  TagSpecifications: tagSpecifications("instance", "volume", "network-interface", "spot-instances-request"),
});

export const templateReference = some({ LaunchTemplateName: text, LaunchTemplateId: text });
const create = z.strictObject({
  LaunchTemplateName: text,
  LaunchTemplateData: templateData,
  ClientToken: text,
  TagSpecifications: tagSpecifications("launch-template"),
});
const describe = query.extend({ LaunchTemplateNames: ids });

const noSuchName = (names: string[]): Error =>
  awsError("InvalidLaunchTemplateName.NotFoundException", `The launch template ${names.join(", ")} does not exist.`);

const templates: Kind<LaunchTemplate> = {
  idOf: ({ name }) => name,
  tagsOf: ({ tags }) => tags,
  missing: noSuchName,
  pageSizes: [1, 200],
  defaultPageSize: 200,
  filters: { "launch-template-name": ({ name }) => name },
};

export function decodeUserData(encoded = ""): string {
  if (encoded.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(encoded)) {
    throw awsError("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.");
  }
  const bytes = Buffer.from(encoded, "base64");
  if (bytes.length > 16_384) throw awsError("InvalidUserData.Malformed", "User data is limited to 16384 bytes.");
  return bytes.toString();
}

export function findTemplate(
  region: Region,
  { LaunchTemplateName: name, LaunchTemplateId: id }: z.infer<typeof templateReference>,
  isFound: (template: LaunchTemplate) => boolean = () => true,
): LaunchTemplate {
  if ((name === undefined) === (id === undefined)) {
    throw awsError("InvalidParameterCombination", "Give either a launch template's id or its name");
  }
  const template = name ? region.templates.get(name) : [...region.templates.values()].find((each) => each.id === id);
  if (template && isFound(template)) return template;
  throw name ? noSuchName([name]) : awsError("InvalidLaunchTemplateId.NotFound", `The template ${id} does not exist.`);
}

const described = (template: LaunchTemplate): Described => ({
  LaunchTemplateId: template.id,
  LaunchTemplateName: template.name,
  CreateTime: new Date(template.createdAt),
  DefaultVersionNumber: 1,
  LatestVersionNumber: 1,
  Tags: tagList(template.tags),
});

/** A template is stored unchecked, as EC2 stores it: what it names is looked up at launch. */
export function launchTemplateOperations({ clock, behaviour, random: randomOf, regionOf, pageOf }: Ec2): Operations {
  const random = randomOf("launch templates");
  return {
    CreateLaunchTemplate: operation(create, (input, caller) => {
      const { LaunchTemplateName: name, LaunchTemplateData: data, ClientToken: clientToken } = input;
      if (!/^[\w().\-/]{3,128}$/.test(name)) {
        throw awsError("InvalidLaunchTemplateName.MalformedException", "A name is 3 to 128 characters of [\\w().-/]");
      }
      checkTags(input.TagSpecifications);
      checkTags(data.TagSpecifications);
      decodeUserData(data.UserData);
      const region = regionOf(caller);
      const existing = region.templates.get(name);
      if (existing?.clientToken === clientToken) return { LaunchTemplate: described(existing) };
      if (existing) throw awsError("InvalidLaunchTemplateName.AlreadyExistsException", "The name is already in use.");
      if (region.templates.size >= 5000) throw awsError("LaunchTemplateLimitExceeded", "A region holds 5000 templates");

      const tags = tagsFor("launch-template", input.TagSpecifications);
      const createdAt = clock.now();
      const visibleAt = createdAt + random.next() * behaviour.readLagMs;
      const template = { id: `lt-0${random.hex(16)}`, name, data, tags, clientToken, createdAt, visibleAt };
      region.templates.set(name, template);
      return { LaunchTemplate: described(template) };
    }),
    DescribeLaunchTemplates: operation(describe, (input, caller) => {
      const visible = [...regionOf(caller).templates.values()].filter(({ visibleAt }) => visibleAt <= clock.now());
      const { items, next } = search(pageOf, templates, visible, input, input.LaunchTemplateNames);
      return { LaunchTemplates: items.map(described), NextToken: next };
    }),
    DeleteLaunchTemplate: operation(templateReference, (input, caller) => {
      const template = findTemplate(regionOf(caller), input);
      regionOf(caller).templates.delete(template.name);
      return { LaunchTemplate: described(template) };
    }),
  };
}
