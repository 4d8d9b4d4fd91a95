import { DeleteLaunchTemplateCommand, EC2Client } from "@aws-sdk/client-ec2";
import { describe, expect, it } from "vitest";
import { createAwsDriver, providerSpec } from "../../../lib/drivers/aws/index.ts";
import { REACTIONS } from "../../../lib/drivers/reactions.ts";
import { AccessError } from "../../../lib/runtime/host.ts";
import { awsError, connectionReset, home, images } from "../../../sandbox/aws/index.ts";
import { clusterNamed, setUp, tagsOf } from "./harness.ts";

const reactionTo = (work) =>
  work.then(
    () => "none",
    ({ code }) => REACTIONS[code],
  );
const tagsFor = (type, specifications) =>
  Object.fromEntries(
    specifications.find((each) => each.ResourceType === type).Tags.map(({ Key, Value }) => [Key, Value]),
  );

it("takes every providerSpec field to EC2", async () => {
  const { aws, driver, context, requestFor, seeded, lastInput } = setUp();
  const key = "arn:aws:kms:us-east-1:111111111111:key/1234";
  const reservation = aws.ec2.reserve(home, { type: "r5.large", zone: "us-east-1b", count: 1 });
  const fields = {
    image: images.second,
    instanceTypes: ["r5.large", "c5.large"],
    capacityType: "SpotWithFallback",
    subnets: [{ type: "ID", id: seeded.subnets[1].id }],
    securityGroups: [{ type: "ID", id: seeded.securityGroupId }],
    instanceProfile: { type: "ARN", arn: seeded.instanceProfileArn },
    volumes: [
      { sizeGiB: 50, iops: 4000, throughput: 250, kmsKey: { type: "ARN", arn: key } },
      {
        deviceName: "/dev/xvdb",
        type: "st1",
        encrypted: false,
        snapshot: { type: "ID", id: "snap-1" },
        deleteOnTermination: false,
      },
    ],
    tags: { team: "a b" },
    keyName: "ops",
    metadataOptions: { httpTokens: "optional", httpPutResponseHopLimit: 2 },
    publicIP: true,
    sourceDestCheck: false,
    detailedMonitoring: true,
    placement: { groupName: "racks", partitionNumber: 2, tenancy: "dedicated" },
    capacityReservation: { type: "ID", id: reservation },
    maxPrice: 0.25,
    instanceStore: "RAID0",
    targetGroups: [{ type: "ARN", arn: seeded.targetGroupArn }],
  };
  expect(Object.keys(fields).sort()).toEqual(Object.keys(providerSpec.shape).sort());

  const spot = await driver.createMachine(await requestFor(fields), context);
  expect(lastInput("CreateFleet").LaunchTemplateConfigs[0].Overrides).toMatchObject(
    fields.instanceTypes.map((InstanceType) => ({ InstanceType, MaxPrice: "0.25" })),
  );
  expect(aws.ec2.instances()[0]).toMatchObject({ providerID: spot.providerID, capacityType: "Spot" });
  expect(aws.ec2.instances()[0].settings.CapacityReservationSpecification).toBeUndefined();

  const onDemand = await driver.createMachine(
    await requestFor(fields, { capacityType: "OnDemand", userData: "grüße" }),
    context,
  );
  await driver.machineJoined(onDemand, context);
  const instance = aws.ec2.instances()[1];
  expect(instance).toMatchObject({
    image: images.second,
    type: "r5.large",
    zone: "us-east-1b",
    capacityType: "OnDemand",
    userData: "grüße",
    sourceDestCheck: false,
  });
  expect(instance.settings).toMatchObject({
    IamInstanceProfile: { Arn: seeded.instanceProfileArn },
    KeyName: "ops",
    NetworkInterfaces: [{ AssociatePublicIpAddress: true, Groups: [seeded.securityGroupId] }],
    BlockDeviceMappings: [
      {
        DeviceName: "/dev/xvda",
        Ebs: {
          VolumeSize: 50,
          VolumeType: "gp3",
          Iops: 4000,
          Throughput: 250,
          Encrypted: true,
          KmsKeyId: key,
          DeleteOnTermination: true,
        },
      },
      {
        DeviceName: "/dev/xvdb",
        Ebs: { VolumeType: "st1", Encrypted: false, SnapshotId: "snap-1", DeleteOnTermination: false },
      },
    ],
    MetadataOptions: { HttpTokens: "optional", HttpPutResponseHopLimit: 2 },
    Monitoring: { Enabled: true },
    Placement: { GroupName: "racks", PartitionNumber: 2, Tenancy: "dedicated" },
    CapacityReservationSpecification: { CapacityReservationTarget: { CapacityReservationId: reservation } },
  });
  expect(lastInput("RegisterTargets")).toEqual({
    TargetGroupArn: seeded.targetGroupArn,
    Targets: [{ Id: instance.id }],
  });

  const tags = tagsOf("demo", { team: "a b", "kubernetes.io/cluster/demo-eks": "owned" });
  expect(instance.tags).toMatchObject({ ...tags, "drover.io/launch": onDemand.launchKey });
  expect(tagsFor("volume", lastInput("CreateFleet").TagSpecifications)).toMatchObject(tags);
  expect(tagsFor("network-interface", instance.settings.TagSpecifications)).toEqual(tags);
});

it.each([
  [{ type: "Open" }, { CapacityReservationPreference: "open" }, "use-capacity-reservations-first"],
  [{ type: "None" }, { CapacityReservationPreference: "none" }, undefined],
  [
    { type: "ARN", arn: "arn:aws:resource-groups:us-east-1:111111111111:group/g" },
    {
      CapacityReservationTarget: {
        CapacityReservationResourceGroupArn: "arn:aws:resource-groups:us-east-1:111111111111:group/g",
      },
    },
    "use-capacity-reservations-first",
  ],
])("asks for the reservation %j", async (capacityReservation, specification, strategy) => {
  const { aws, driver, context, requestFor, lastInput } = setUp();
  await driver.createMachine(await requestFor({ capacityReservation }), context);
  expect(aws.ec2.instances()[0].settings.CapacityReservationSpecification).toEqual(specification);
  expect(lastInput("CreateFleet").OnDemandOptions.CapacityReservationOptions?.UsageStrategy).toBe(strategy);
});

describe("a fleet", () => {
  it("launches 100 with one call and no read, in the pools that it is given, with IMDSv2", async () => {
    const { aws, driver, context, requestFor, actions, seeded } = setUp({ readLagMs: 10_000, missNewTemplate: 0 });
    const request = await requestFor({}, { count: 100, zones: ["us-east-1c"], instanceTypes: ["m5.large"] });
    const { instances, error } = await driver.createMachines(request, context);
    expect([error, actions()]).toEqual([undefined, ["CreateLaunchTemplate", "CreateFleet"]]);
    expect(instances).toMatchObject(
      aws.ec2.instances().map(({ providerID }) => ({ providerID, zone: "us-east-1c", instanceType: "m5.large" })),
    );
    expect(instances).toHaveLength(100);
    expect(aws.ec2.instances()[0].settings).toMatchObject({
      MetadataOptions: { HttpTokens: "required", InstanceMetadataTags: "disabled" },
      SecurityGroupIds: [seeded.securityGroupId],
    });

    await driver.createMachines({ ...request, launchKey: "next" }, context);
    expect(actions()).toEqual(["CreateFleet"]);
  });

  it("is replayed byte for byte by a cold process, whatever the order of the stored maps", async () => {
    const { aws, host, clock, driver, context, requestFor, lastInput } = setUp();
    const request = await requestFor({ tags: { b: "1", a: "2" } }, { count: 2 });
    aws.setFault("lose-launch-replies", true);
    expect(await reactionTo(driver.createMachines(request, context))).toBe("Unclear");
    const first = JSON.stringify(lastInput("CreateFleet"));

    await clock.run(60_000);
    const replay = { ...request, spec: { ...request.spec, tags: { a: "2", b: "1" } } };
    const { instances } = await createAwsDriver(host).createMachines(replay, context);
    expect(JSON.stringify(lastInput("CreateFleet"))).toBe(first);
    expect([instances.length, aws.ec2.instances().length]).toEqual([2, 2]);
  });

  it("says nothing when a replay lists nothing, and is then found by its key", async () => {
    const { driver, context, requestFor } = setUp({ replayListsInstances: false });
    await driver.createMachine(await requestFor(), context);
    const request = await requestFor({ sourceDestCheck: false });
    const { providerID, lastKnownState } = await driver.createMachine(request, context);
    expect(await driver.createMachines(request, context)).toEqual({ instances: [] });
    expect(await reactionTo(driver.createMachine(request, context))).toBe("Unclear");
    expect(lastKnownState).toBeDefined();
    expect(await driver.listMachines({ launchKey: request.launchKey }, context)).toMatchObject([
      { providerID, lastKnownState },
    ]);
  });

  it("counts instances, not errors", async () => {
    const { aws, driver, context, requestFor } = setUp();
    aws.ec2.limitCapacity({ type: "m6i.large" }, 0);
    aws.ec2.limitCapacity({}, 3);
    const full = await driver.createMachines(await requestFor({}, { count: 2 }), context);
    const short = await driver.createMachines(await requestFor({}, { count: 2 }), context);
    expect([full.instances.length, full.error]).toEqual([2, undefined]);
    expect([short.instances.length, short.error.code]).toEqual([1, "ResourceExhausted"]);
  });

  it("takes one subnet of each zone, and in time each of them", async () => {
    const { aws, driver, context, requestFor, lastInput } = setUp();
    aws.ec2.addSubnet(home, { zone: "us-east-1a", tags: { "drover.io/discovery": "nodes" } });
    const used = new Set();
    for (let launch = 0; launch < 8; launch++) {
      await driver.createMachines(await requestFor({ instanceTypes: ["m5.large"] }), context);
      const { Overrides } = lastInput("CreateFleet").LaunchTemplateConfigs[0];
      expect(Overrides).toHaveLength(3);
      used.add(Overrides[0].SubnetId);
    }
    expect([used.size, aws.ec2.instances().length]).toEqual([2, 8]);
  });

  it("makes no call for a zone that the class lacks, or too much user data", async () => {
    const { driver, context, requestFor, actions } = setUp();
    const request = await requestFor();
    expect((await driver.createMachines({ ...request, zones: ["us-east-1z"] }, context)).error.code).toBe(
      "ResourceExhausted",
    );
    await expect(driver.createMachines({ ...request, userData: "ü".repeat(8193) }, context)).rejects.toThrow(
      /16386 bytes/,
    );
    expect(actions()).toEqual([]);
  });

  it("guesses no zone", async () => {
    const { driver, context, requestFor, tamper } = setUp();
    tamper("CreateFleet", async () => ({ Instances: [{ InstanceIds: ["i-1"] }] }));
    expect(await reactionTo(driver.createMachines(await requestFor(), context))).toBe("Unclear");
  });
});

describe("errors", () => {
  it.each([
    ["Throttled", awsError("RequestLimitExceeded", "", 503)],
    ["NoCapacity", awsError("InsufficientInstanceCapacity", "", 500)],
    ["Unclear", awsError("InternalError", "", 500)],
    ["Unclear", awsError("Unheard", "", 502)],
    ["Unclear", awsError("SyntaxError", "the body broke off", 200)],
    ["Unclear", connectionReset()],
    ["Unclear", awsError("IdempotentParameterMismatch", "")],
    ["Unclear", awsError("IdempotentInstanceTerminated", "")],
    ["Refused", awsError("UnauthorizedOperation", "", 403)],
    ["Refused", awsError("InvalidKeyPair.NotFound", "")],
    ["Refused", new AccessError("cannot assume the role")],
  ])("are %s: %s", async (reaction, error) => {
    const { driver, context, requestFor, fail } = setUp();
    fail("CreateFleet", error);
    expect(await reactionTo(driver.createMachines(await requestFor(), context))).toBe(reaction);
  });

  it.each([
    ...[
      "UnfulfillableCapacity",
      "Unsupported",
      "InsufficientFreeAddressesInSubnet",
      "MaxSpotInstanceCountExceeded",
      "VcpuLimitExceeded",
    ].map((code) => ["NoCapacity", [code]]),
    ["NoCapacity", ["InvalidSubnetID.NotFound", "InsufficientInstanceCapacity"]],
    ["Throttled", ["RequestLimitExceeded"]],
    ["Refused", ["RequestLimitExceeded", "InvalidAMIID.NotFound"]],
    ["Refused", ["InternalError", "UnauthorizedOperation"]],
    ["NoCapacity", ["RequestLimitExceeded", "UnfulfillableCapacity", "VcpuLimitExceeded"]],
    ["NoCapacity", ["VcpuLimitExceeded", "InsufficientInstanceCapacity"]],
    ["Refused", ["AuthFailure.ServiceLinkedRoleCreationNotPermitted"]],
    ["Refused", ["InvalidAMIID.NotFound"]],
  ])("in a reply are %s: %s", async (reaction, codes) => {
    const { driver, context, requestFor, tamper } = setUp();
    tamper("CreateFleet", async () => ({ Errors: codes.map((ErrorCode) => ({ ErrorCode })) }));
    const { error } = await driver.createMachines(await requestFor(), context);
    expect([REACTIONS[error.code], error.message]).toEqual([reaction, expect.stringContaining(codes.at(-1))]);
  });
});

describe.each([
  ["thrown", (code, message) => Promise.reject(awsError(code, message))],
  ["in a reply", async (ErrorCode, ErrorMessage) => ({ Errors: [{ ErrorCode, ErrorMessage }] })],
])("an error that is %s", (_, answer) => {
  async function errorOf(world, fields, code, message = "") {
    world.tamper("CreateFleet", () => answer(code, message));
    const launching = world.driver.createMachines(await world.requestFor(fields), world.context);
    return launching.then(({ error }) => error).catch((error) => error);
  }

  it.each([
    ["MaxFleetCountExceeded", "", "NoCapacity", "NoCapacity"],
    ["MaxSpotFleetRequestCountExceeded", "", "NoCapacity", "NoCapacity"],
    ["MaxSpotInstanceCountExceeded", "", "NoCapacity", "NoCapacity"],
    ["TargetCapacityLimitExceededException", "", "NoCapacity", "NoCapacity"],
    ["SpotMaxPriceTooLow", "", "NoCapacity", "NoCapacity"],
    ["AuthFailure.ServiceLinkedRoleCreationNotPermitted", "", "NoCapacity", "Refused"],
    ["UnauthorizedOperation", "", "NoCapacity", "Refused"],
    ["InvalidSpotFleetRequestConfig", "", "NoCapacity", "Refused"],
    ["InvalidParameterCombination", "The instance type is not supported for Spot", "NoCapacity", "Refused"],
    ["InvalidKeyPair.NotFound", "", "Refused", "Refused"],
    ["RequestResourceCountExceeded", "too many Spot requests", "Throttled", "Throttled"],
  ])("%s %s: is %s where spot can fall back, and otherwise %s", async (code, message, ...expected) => {
    const world = setUp();
    const reactions = [];
    for (const capacityType of ["SpotWithFallback", "Spot"]) {
      reactions.push(REACTIONS[(await errorOf(world, { capacityType }, code, message)).code]);
    }
    expect(reactions).toEqual(expected);
  });

  it("names the full subnet of each zone that has another", async () => {
    const world = setUp();
    world.aws.ec2.addSubnet(home, { zone: "us-east-1a", tags: { "drover.io/discovery": "nodes" } });
    const { shortage } = await errorOf(world, {}, "InsufficientFreeAddressesInSubnet");
    const [{ SubnetId }] = world.lastInput("CreateFleet").LaunchTemplateConfigs[0].Overrides;
    expect(shortage).toEqual({ fullSubnets: { "us-east-1a": [SubnetId] } });
  });
});

describe("launch templates", () => {
  it("with user data are kept for a day, the newest for a week, and one with a token for an hour at most", async () => {
    const { aws, clock, driver, context, requestFor, fail } = setUp();
    const request = await requestFor();
    const launch = (userData, more) =>
      driver.createMachine({ ...request, launchKey: userData, userData, ...more }, context);
    async function keptAfter(hours) {
      await clock.run(hours * 3_600_000);
      await driver.collectGarbage({ inUse: [request] }, context);
      return aws.ec2.launchTemplates();
    }
    await launch("old");
    await clock.run(1000);
    await launch("new");
    fail("CreateFleet", connectionReset());
    expect(await reactionTo(launch("token", { holdsToken: true }))).toBe("Unclear");

    const [older, newer, withToken] = aws.ec2.launchTemplates();
    expect([await keptAfter(0.9), await keptAfter(0.2), await keptAfter(24), await keptAfter(6 * 24)]).toEqual([
      [older, newer, withToken],
      [older, newer],
      [newer],
      [],
    ]);
  });

  it("with a token that cannot be deleted cost the launch nothing", async () => {
    const { driver, context, requestFor, fail } = setUp();
    fail("DeleteLaunchTemplate", awsError("UnauthorizedOperation", "", 403));
    const request = await requestFor({}, { userData: "token", holdsToken: true });
    expect((await driver.createMachines(request, context)).instances).toHaveLength(1);
  });

  it("are safe to race for, and are not shared between clusters", async () => {
    const { aws, host, context, contextOf, requestFor } = setUp();
    const request = await requestFor();
    const contexts = [context, context, contextOf(clusterNamed("other"))];
    await Promise.all(
      contexts.map((each, i) => createAwsDriver(host).createMachine({ ...request, launchKey: `k${i}` }, each)),
    );
    expect([aws.ec2.launchTemplates().length, aws.ec2.instances().length]).toEqual([2, 3]);
  });

  it("are made again when they were deleted", async () => {
    const { aws, driver, context, requestFor } = setUp();
    await driver.createMachine(await requestFor(), context);
    await aws
      .client(EC2Client)
      .send(new DeleteLaunchTemplateCommand({ LaunchTemplateName: aws.ec2.launchTemplates()[0].name }));
    await driver.createMachine(await requestFor(), context);
    expect(aws.ec2.instances()).toHaveLength(2);
  });

  it("that are not visible yet only delay the launch", async () => {
    const { clock, driver, context, requestFor } = setUp({ readLagMs: 5000, missNewTemplate: 1 });
    const request = await requestFor();
    expect(await reactionTo(driver.createMachines(request, context))).toBe("Throttled");
    await clock.run(5000);
    expect((await driver.createMachines(request, context)).instances).toHaveLength(1);
  });

  it("that fail leave no doubt about instances", async () => {
    const { driver, context, requestFor, fail } = setUp();
    fail("CreateLaunchTemplate", connectionReset());
    expect(await reactionTo(driver.createMachines(await requestFor(), context))).toBe("Throttled");
  });

  it("are collected when old, unused and this cluster's", async () => {
    const { aws, clock, driver, context, contextOf, requestFor } = setUp({ emptyPages: true });
    const kept = await requestFor({ capacityType: "SpotWithFallback", capacityReservation: { type: "Open" } });
    await driver.createMachine(kept, context);
    await driver.createMachine({ ...kept, launchKey: "fallback", capacityType: "OnDemand" }, context);
    await driver.createMachine(await requestFor({ keyName: "old" }), contextOf(clusterNamed("other")));
    await driver.createMachine(await requestFor({ keyName: "old" }), context);
    await clock.run(61 * 60_000);
    await driver.createMachine(await requestFor({ keyName: "young" }), context);
    await clock.run(60_000);

    const before = aws.ec2.launchTemplates();
    await driver.collectGarbage({ inUse: [kept] }, context);
    expect([before.length, aws.ec2.launchTemplates()]).toEqual([5, before.toSpliced(3, 1)]);
  });
});
