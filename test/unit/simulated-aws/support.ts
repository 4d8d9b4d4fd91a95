import {
  CreateFleetCommand,
  CreateLaunchTemplateCommand,
  DescribeInstancesCommand,
  EC2Client,
} from "@aws-sdk/client-ec2";
import { createAws, home, images } from "../../../sandbox/aws/index.ts";
import { createVirtualClock } from "../../../sandbox/simulation/clock.ts";

export const abroad = { account: "222222222222", region: "eu-west-1" };

/** A cloud with no lag and no empty pages, but for what a test turns on. Its clients do not retry. */
export function setUp(behaviour = {}, seed = 1) {
  const clock = createVirtualClock();
  const aws = createAws({ clock, seed, behaviour: { readLagMs: 0, emptyPages: false, ...behaviour } });
  const client = (Client, config = {}, place = home) => aws.clients(place)(Client, { maxAttempts: 1, ...config });
  const ec2 = client(EC2Client);
  const events = [];
  aws.onEvent((event) => events.push(event));

  const template = (data = {}, name = "nodes") =>
    ec2.send(
      new CreateLaunchTemplateCommand({
        LaunchTemplateName: name,
        LaunchTemplateData: { ImageId: images.first, ...data },
      }),
    );

  const fleet = ({ count = 1, token = "token", market = "spot", overrides, userData, tags = { pool: "a" } } = {}) =>
    new CreateFleetCommand({
      Type: "instant",
      ClientToken: token,
      TargetCapacitySpecification: { TotalTargetCapacity: count, DefaultTargetCapacityType: market },
      TagSpecifications: [
        { ResourceType: "instance", Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })) },
      ],
      LaunchTemplateConfigs: [
        {
          LaunchTemplateSpecification: {
            LaunchTemplateName: "nodes",
            Version: "1",
            LaunchTemplateSpecificationUserData: userData && Buffer.from(userData).toString("base64"),
          },
          Overrides:
            overrides ?? aws.ec2.seeded().subnets.map(({ id }) => ({ InstanceType: "m5.large", SubnetId: id })),
        },
      ],
    });

  const describe = async (input = {}) =>
    (await ec2.send(new DescribeInstancesCommand(input))).Reservations.flatMap(({ Instances }) => Instances);

  return { clock, aws, client, ec2, events, template, fleet, describe };
}

export const idsOf = (reply) => reply.Instances.flatMap(({ InstanceIds }) => InstanceIds);

/** The name of the error that a call fails with. */
export const failure = (call) =>
  call.then(
    () => "no error",
    (error) => error.name,
  );
