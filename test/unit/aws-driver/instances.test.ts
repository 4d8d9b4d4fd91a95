import { describe, expect, it } from "vitest";
import { NotOwnedError } from "../../../lib/drivers/contract.ts";
import { awsError, home } from "../../../sandbox/aws/index.ts";
import { setUp, tagsOf } from "./harness.ts";

const ours = { tags: tagsOf("demo") };

describe("deleting", () => {
  it("terminates once, and is gone only when the instance runs no more, with or without tags", async () => {
    const { aws, clock, driver, context, actions } = setUp({ terminatedTagsMs: 0 });
    const instance = aws.ec2.launch(home, ours);
    expect(await driver.deleteMachine(instance, context)).toEqual({ gone: false });
    expect(await driver.deleteMachine(instance, context)).toEqual({ gone: false });
    await clock.run(1000);
    expect(await driver.deleteMachine({ providerID: instance.id }, context)).toEqual({ gone: true });
    expect(actions().filter((action) => action === "TerminateInstances")).toHaveLength(1);
  });

  it.each([
    ["another cluster's", tagsOf("other")],
    ["another installation's", tagsOf("demo", { "drover.io/installation": "x" })],
    ["another provider's", tagsOf("demo", { "drover.io/provider": "x" })],
    ["untagged", {}],
  ])("leaves an instance alone that is %s", async (_, tags) => {
    const { aws, driver, context, calls, seeded } = setUp();
    const { providerID } = aws.ec2.launch(home, { tags });
    const lastKnownState = JSON.stringify({ sourceDestCheck: false, targetGroups: [seeded.targetGroupArn] });
    for (const method of ["deleteMachine", "getMachineStatus", "machineJoined", "machineLeaving"]) {
      await expect(driver[method]({ providerID, lastKnownState }, context)).rejects.toBeInstanceOf(NotOwnedError);
    }
    expect(await driver.listMachines({}, context)).toEqual([]);
    expect(calls.filter(({ write }) => write)).toEqual([]);
  });

  it("does not take an instance that reads do not show yet for gone", async () => {
    const { aws, driver, context } = setUp();
    aws.setFault("describe-lag", true);
    await expect(driver.deleteMachine(aws.ec2.launch(home, ours), context)).rejects.toMatchObject({ code: "NotFound" });
  });

  it("does not believe Terminate's not-found of an instance that it has just seen", async () => {
    const { aws, driver, context, fail } = setUp();
    fail("TerminateInstances", awsError("InvalidInstanceID.NotFound", ""));
    expect(await driver.deleteMachine(aws.ec2.launch(home, ours), context)).toEqual({ gone: false });
  });

  it("never sends a providerID as a pattern", async () => {
    const { aws, driver, context, actions } = setUp();
    aws.ec2.launch(home, ours);
    await expect(driver.deleteMachine({ providerID: "aws:///a/i-*" }, context)).rejects.toMatchObject({
      code: "NotFound",
    });
    expect(actions()).toEqual([]);
  });
});

describe("reading", () => {
  it("describes an instance", async () => {
    const { aws, clock, driver, context } = setUp();
    const { id, providerID, privateIp } = aws.ec2.launch(home, {
      ...ours,
      zone: "us-east-1b",
      type: "c5.large",
      capacityType: "Spot",
    });
    expect(await driver.getMachineStatus({ providerID: `aws:////${id}` }, context)).toMatchObject({
      providerID,
      state: "Running",
      launchedAt: clock.now(),
      zone: "us-east-1b",
      instanceType: "c5.large",
      capacityType: "Spot",
      addresses: expect.arrayContaining([{ type: "InternalIP", address: privateIp }]),
      lastKnownState: undefined,
    });
    aws.ec2.stop(id);
    expect((await driver.getMachineStatus({ providerID }, context)).state).toBe("Stopped");
  });

  it("lists 1,000 instances a call, past empty pages, and never a part", async () => {
    const { aws, driver, context, actions, tamper } = setUp();
    for (let i = 0; i < 1500; i++) aws.ec2.launch(home, ours);
    expect(await driver.listMachines({}, context)).toHaveLength(1500);
    expect(actions()).toHaveLength(2);

    let pages = 0;
    tamper("DescribeInstances", async (perform) => ({
      ...(await perform()),
      ...(pages++ === 0 && { Reservations: [] }),
    }));
    expect(await driver.listMachines({}, context)).toHaveLength(500);

    tamper("DescribeInstances", (perform) =>
      pages++ === 2 ? perform() : Promise.reject(awsError("RequestLimitExceeded", "", 503)),
    );
    await expect(driver.listMachines({}, context)).rejects.toMatchObject({ code: "Aborted" });
  });

  it.each([5, 300])("inspects %i instances in two calls, and reports only on them", async (count) => {
    const { aws, clock, driver, context, actions } = setUp();
    const launch = (tags) => aws.ec2.launch(home, { tags, capacityType: "Spot" }).id;
    const [warned, retiring, rebooting, rebooted, impaired] = Array.from({ length: count }, () => launch(ours.tags));
    const stranger = launch({});
    aws.ec2.scheduleReboot(rebooted, { inSeconds: 1 });
    await clock.run(5000);
    for (const id of [warned, stranger]) aws.ec2.interrupt(id);
    for (const id of [impaired, stranger]) aws.ec2.impair(id, "system");
    aws.ec2.retire([retiring, stranger], { inSeconds: 600 });
    aws.ec2.scheduleReboot(rebooting, { inSeconds: 900 });
    const start = clock.now();
    await clock.run(30_000);

    const instances = await driver.listMachines({}, context);
    actions();
    expect(await driver.inspectMachines({ instances }, context)).toEqual({
      notices: [
        { instanceId: warned, kind: "SpotWarning", deadline: start + 110_000 },
        { instanceId: retiring, kind: "Retirement", deadline: start + 600_000 },
        { instanceId: rebooting, kind: "Reboot", deadline: start + 900_000 },
      ],
      impairedInstanceIds: [impaired],
    });
    expect(actions()).toHaveLength(2);

    const { notices } = await driver.inspectMachines({ instances, warningsOnly: true }, context);
    expect(notices).toMatchObject([{ instanceId: warned }]);
    expect(actions()).toHaveLength(1);
  });

  it("inspects the others when one id is unknown, and nothing for nothing", async () => {
    const { aws, driver, context, actions } = setUp();
    await driver.inspectMachines({ instances: [] }, context);
    expect(actions()).toEqual([]);

    const { id, providerID } = aws.ec2.launch(home, ours);
    aws.ec2.impair(id, "instance");
    const instances = [providerID, "i-0123456789abcdef0"].map((each) => ({ providerID: each, state: "Running" }));
    expect((await driver.inspectMachines({ instances }, context)).impairedInstanceIds).toEqual([id]);
  });

  it("finds the EBS volumes", async () => {
    const { driver, context } = setUp();
    const volumes = [
      { csi: { driver: "ebs.csi.aws.com", volumeHandle: "vol-1" } },
      { csi: { driver: "efs.csi.aws.com", volumeHandle: "fs-1" } },
      { awsElasticBlockStore: { volumeID: "aws://us-east-1a/vol-2" } },
      { awsElasticBlockStore: { volumeID: "vol-3" } },
      { hostPath: { path: "/" } },
    ];
    expect(await driver.getVolumeIDs({ volumes }, context)).toEqual(["vol-1", "vol-2", "vol-3"]);
  });
});

describe("joining and leaving", () => {
  it("make no call for a class that needs none", async () => {
    const { driver, context, requestFor, actions } = setUp();
    const instance = await driver.createMachine(await requestFor(), context);
    actions();
    await driver.machineJoined(instance, context);
    expect([instance.lastKnownState, await driver.machineLeaving(instance, context), actions()]).toEqual([
      undefined,
      { left: true },
      [],
    ]);
  });

  it("leave a target group without the class, even one that was deleted", async () => {
    const { aws, driver, context, requestFor, seeded, lastInput, fail } = setUp();
    const instance = await driver.createMachine(
      await requestFor({ targetGroups: [{ type: "ARN", arn: seeded.targetGroupArn }] }),
      context,
    );
    await driver.machineJoined(instance, context);
    expect(await driver.machineLeaving(instance, context)).toEqual({ left: true });
    expect(lastInput("DeregisterTargets")).toEqual(lastInput("RegisterTargets"));
    expect(aws.ec2.instances()[0].sourceDestCheck).toBe(true);

    for (const action of ["RegisterTargets", "DeregisterTargets"])
      fail(action, awsError("TargetGroupNotFoundException", ""));
    expect(await driver.machineLeaving(instance, context)).toEqual({ left: true });
    await expect(driver.machineJoined(instance, context)).rejects.toMatchObject({ code: "InvalidArgument" });
  });
});
