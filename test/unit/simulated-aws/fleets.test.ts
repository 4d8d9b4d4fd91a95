import { DeleteLaunchTemplateCommand, EC2Client } from "@aws-sdk/client-ec2";
import { expect, test } from "vitest";
import { home, quirksOf } from "../../../sandbox/aws/index.ts";
import { failure, idsOf, setUp } from "./support.ts";

async function ready(behaviour, seed) {
  const cloud = setUp(behaviour, seed);
  await cloud.template();
  return { ...cloud, launch: (options) => cloud.ec2.send(cloud.fleet(options)) };
}

test("a fleet's instances are tagged, get their user data, and boot", async () => {
  const { aws, clock, launch } = await ready();
  const seen = [];
  aws.ec2.onInstance((change, { userData, kubeletVersion }) => seen.push([change, userData, kubeletVersion]));
  const [id] = idsOf(await launch({ userData: "héllo", tags: { "drover.io/cluster": "demo" } }));
  await clock.run(1000);
  expect(seen).toEqual([
    ["launched", "héllo", "v1.34.1"],
    ["started", "héllo", "v1.34.1"],
  ]);
  expect(aws.state()).toMatchObject({
    instances: [{ id, cluster: "demo", state: "running", capacityType: "Spot", type: "m5.large" }],
    calls: { CreateFleet: 1 },
  });
});

test.each([true, false])("a replay launches nothing (lists its instances: %s)", async (replayListsInstances) => {
  const { aws, launch } = await ready({ replayListsInstances });
  const first = await launch({ count: 2 });
  const again = await launch({ count: 2 });
  expect(again.FleetId).toBe(first.FleetId);
  expect(again.Instances).toEqual(replayListsInstances ? first.Instances : undefined);
  expect(await failure(launch({ count: 2, market: "on-demand" }))).toBe("IdempotentParameterMismatch");
  expect(aws.ec2.instances()).toHaveLength(2);
});

test.each([true, false])("a capacity failure uses its token up: %s", async (capacityFailureUsesToken) => {
  const { aws, launch } = await ready({ capacityFailureUsesToken });
  aws.setFault("no-spot-capacity", true);
  expect((await launch()).Errors.map((error) => error.ErrorCode)).toEqual(
    Array(3).fill("InsufficientInstanceCapacity"),
  );
  aws.setFault("no-spot-capacity", false);
  expect(idsOf(await launch())).toHaveLength(capacityFailureUsesToken ? 0 : 1);
});

test.each([
  [true, "IdempotentInstanceTerminated"],
  [false, "no error"],
])("a replay after termination fails: %s", async (replayFailsAfterTermination, outcome) => {
  const { aws, launch } = await ready({ replayFailsAfterTermination });
  aws.ec2.terminate(idsOf(await launch())[0]);
  expect(await failure(launch())).toBe(outcome);
  expect(aws.ec2.instances()).toHaveLength(1);
});

test("a fleet that is short of capacity has both instances and errors", async () => {
  const { aws, launch } = await ready();
  aws.ec2.limitCapacity({ zone: "us-east-1a" }, 0);
  const lift = aws.ec2.limitCapacity({ capacityType: "Spot" }, 2, "MaxSpotInstanceCountExceeded");
  const reply = await launch({ count: 5 });
  expect(idsOf(reply)).toHaveLength(2);
  expect(reply.Errors.map((error) => error.ErrorCode)).toContain("MaxSpotInstanceCountExceeded");
  expect(idsOf(await launch({ count: 5, token: "b", market: "on-demand" }))).toHaveLength(5);
  lift();
  expect(idsOf(await launch({ count: 5, token: "c" }))).toHaveLength(5);
  expect(aws.ec2.instances().map(({ zone }) => zone)).not.toContain("us-east-1a");
});

test("past 1,000 instances, fleets get two a second", async () => {
  const { clock, launch } = await ready();
  const reply = await launch({ count: 1010 });
  expect([idsOf(reply).length, reply.Errors[0].ErrorCode]).toEqual([1000, "RequestLimitExceeded"]);
  await clock.run(3000);
  expect(idsOf(await launch({ count: 10, token: "b" }))).toHaveLength(6);
});

test("a lost reply launches once, and the SDK's retry hears of it", async () => {
  const { aws, clock, fleet, launch } = await ready();
  aws.setFault("lose-launch-replies", true);
  await expect(launch()).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(idsOf(await launch())).toHaveLength(1);

  const tokenless = fleet();
  tokenless.input.ClientToken = undefined;
  const [reply] = await Promise.all([aws.client(EC2Client).send(tokenless), clock.run(1000)]);
  expect(reply.$metadata.attempts).toBe(2);
  expect(aws.ec2.instances()).toHaveLength(2);
});

test("a request past EC2's limits is refused whole", async () => {
  const { aws, ec2, launch, template } = await ready();
  const subnets = [aws.ec2.seeded().subnets[0].id, aws.ec2.addSubnet(home, { zone: "us-east-1a" })];
  const overrides = subnets.map((SubnetId) => ({ SubnetId, InstanceType: "m5.large" }));
  expect(await failure(launch({ overrides }))).toBe("InvalidFleetConfig");
  expect(await failure(launch({ token: "x".repeat(65) }))).toBe("InvalidParameterValue");
  expect(await failure(launch({ userData: "x".repeat(16_385) }))).toBe("InvalidUserData.Malformed");
  expect(await failure(launch({ tags: { "aws:mine": "x" } }))).toBe("InvalidParameterValue");
  expect(await failure(template())).toBe("InvalidLaunchTemplateName.AlreadyExistsException");
  await ec2.send(new DeleteLaunchTemplateCommand({ LaunchTemplateName: "nodes" }));
  expect(await failure(launch())).toBe("InvalidLaunchTemplateName.NotFoundException");
  expect(aws.ec2.instances()).toEqual([]);
});

test.each([
  [{ ImageId: "ami-0123456789abcdef0" }, {}, "InvalidAMIID.NotFound"],
  [{ SecurityGroupIds: ["sg-01234567"] }, {}, "InvalidGroup.NotFound"],
  [{ IamInstanceProfile: { Name: "other" } }, {}, "InvalidParameterValue"],
  [{ BlockDeviceMappings: [{ DeviceName: "/dev/xvda", Ebs: { VolumeSize: 4 } }] }, {}, "InvalidBlockDeviceMapping"],
  [{}, { SubnetId: "subnet-01234567" }, "InvalidSubnetID.NotFound"],
  [{}, { InstanceType: "m7g.large" }, "InvalidParameterValue"],
  [{}, { InstanceType: "p4d.24xlarge" }, "Unsupported"],
  [{}, { MaxPrice: "0.001" }, "SpotMaxPriceTooLow"],
])("a fleet of %j in %j succeeds, with only the error %s", async (data, override, ErrorCode) => {
  const { aws, ec2, fleet, template } = setUp();
  await template(data);
  const overrides = [{ InstanceType: "m5.large", SubnetId: aws.ec2.seeded().subnets[1].id, ...override }];
  expect(await ec2.send(fleet({ overrides }))).toMatchObject({ Instances: [], Errors: [{ ErrorCode }] });
});

test("a seed decides the ids and the quirks", async () => {
  const run = async (seed) => idsOf(await (await ready({}, seed)).launch({ count: 3 }));
  expect(await run(7)).toEqual(await run(7));
  expect(await run(7)).not.toEqual(await run(8));
  const drawn = Array.from({ length: 20 }, (_, seed) => quirksOf(seed));
  for (const quirk of Object.keys(drawn[0])) expect(new Set(drawn.map((each) => each[quirk])).size, quirk).toBe(2);
});
