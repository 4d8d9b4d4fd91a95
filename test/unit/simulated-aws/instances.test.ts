import {
  DescribeInstanceStatusCommand,
  DescribeInstancesCommand,
  DescribeSpotInstanceRequestsCommand,
  DescribeSubnetsCommand,
  EC2Client,
  TerminateInstancesCommand,
} from "@aws-sdk/client-ec2";
import {
  DeregisterTargetsCommand,
  DescribeTargetHealthCommand,
  ElasticLoadBalancingV2Client,
  RegisterTargetsCommand,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import { expect, test } from "vitest";
import { home } from "../../../sandbox/aws/index.ts";
import { abroad, failure, setUp } from "./support.ts";

const unknownId = "i-0123456789abcdef0";
const byId = (...Values) => ({ Filters: [{ Name: "instance-id", Values }] });
const terminate = (...InstanceIds) => new TerminateInstancesCommand({ InstanceIds });

test("each place has its own subnets and instances", async () => {
  const { aws, client, describe } = setUp();
  aws.ec2.launch(abroad);
  const Filters = [{ Name: "tag:drover.io/discovery", Values: ["no*"] }];
  const { Subnets } = await client(EC2Client, {}, abroad).send(new DescribeSubnetsCommand({ Filters }));
  expect(Subnets.map((subnet) => subnet.AvailabilityZone).sort()).toEqual(["eu-west-1a", "eu-west-1b", "eu-west-1c"]);
  expect(await describe()).toEqual([]);
});

test("an unknown id fails a call that names it, and a filter omits it", async () => {
  const { aws, ec2, describe } = setUp();
  const { id } = aws.ec2.launch(home);
  expect(await failure(describe({ InstanceIds: [id, unknownId] }))).toBe("InvalidInstanceID.NotFound");
  expect(await failure(ec2.send(terminate(id, unknownId)))).toBe("InvalidInstanceID.NotFound");
  expect(await describe(byId(id, unknownId))).toMatchObject([{ InstanceId: id, State: { Name: "pending" } }]);
  expect(await failure(describe(byId(...Array(201).fill(id))))).toBe("FilterLimitExceeded");
  expect(await failure(describe({ InstanceIds: [id], MaxResults: 5 }))).toBe("InvalidParameterCombination");
  const byTag = new DescribeInstanceStatusCommand({ Filters: [{ Name: "tag:a", Values: ["b"] }] });
  expect(await failure(ec2.send(byTag))).toBe("InvalidParameterValue");
});

test("describe-lag hides a live instance from reads and from terminate for ten seconds", async () => {
  const { aws, clock, ec2, describe } = setUp();
  aws.setFault("describe-lag", true);
  const { id } = aws.ec2.launch(home);
  await clock.run(9999);
  expect(await describe(byId(id))).toEqual([]);
  expect(await failure(ec2.send(terminate(id)))).toBe("InvalidInstanceID.NotFound");
  await clock.run(1);
  expect(await describe(byId(id))).toHaveLength(1);
});

test("reads lag a change of state", async () => {
  const { aws, clock, describe } = setUp({ readLagMs: 5000, shutdownMs: 0 });
  const { id } = aws.ec2.launch(home);
  await clock.run(6000);
  aws.ec2.terminate(id);
  expect(await describe()).toMatchObject([{ State: { Name: "running" } }]);
  await clock.run(5000);
  expect(await describe()).toMatchObject([{ State: { Name: "terminated" } }]);
});

test("a terminated instance loses its name, then its tags, and after an hour its listing", async () => {
  const { aws, clock, ec2, describe } = setUp({ shutdownMs: 0 });
  const { id } = aws.ec2.launch(home, { tags: { pool: "a" } });
  await ec2.send(terminate(id));
  const byTag = { Filters: [{ Name: "tag:pool", Values: ["a"] }] };
  expect(await describe(byTag)).toMatchObject([{ PrivateDnsName: "" }]);
  await clock.run(60_000);
  expect(await describe(byTag)).toEqual([]);
  expect(await describe()).toMatchObject([{ Tags: undefined }]);
  await clock.run(3_540_000);
  expect(await describe()).toEqual([]);
  expect(aws.state().instances).toMatchObject([{ id, state: "terminated", tags: { pool: "a" } }]);
  expect(aws.ec2.instance(id).ended.by).toMatchObject(home);
});

test.each([true, false])("a node's name comes back: %s", (reusesAddresses) => {
  const { aws } = setUp({ reusesAddresses, shutdownMs: 0 });
  const first = aws.ec2.launch(home);
  aws.ec2.terminate(first.id);
  expect(aws.ec2.launch(home).privateDnsName === first.privateDnsName).toBe(reusesAddresses);
});

test("pages, some of them empty, give every instance once", async () => {
  const { aws, ec2 } = setUp({ emptyPages: true });
  const launched = Array.from({ length: 150 }, () => aws.ec2.launch(home).id);
  const pages = [];
  let NextToken: string | undefined;
  do {
    const page = await ec2.send(new DescribeInstancesCommand({ MaxResults: 5, NextToken }));
    pages.push(page.Reservations.flatMap(({ Instances }) => Instances.map(({ InstanceId }) => InstanceId)));
    NextToken = page.NextToken;
  } while (NextToken);
  expect(pages).toContainEqual([]);
  expect(pages.flat().sort()).toEqual(launched.sort());
});

test("each action has a bucket that empties, refills and is shared", async () => {
  const { aws, clock, client, describe } = setUp();
  const admitted = async (input) =>
    (await Promise.allSettled(Array.from({ length: 120 }, () => describe(input)))).filter(({ value }) => value).length;
  expect([await admitted({}), await admitted(byId(unknownId))]).toEqual([50, 100]);
  await expect(describe()).rejects.toMatchObject({ name: "RequestLimitExceeded", $metadata: { httpStatusCode: 503 } });
  expect(await failure(client(EC2Client, {}, abroad).send(new DescribeInstancesCommand({})))).toBe("no error");
  await clock.run(1000);
  expect(await admitted(byId(unknownId))).toBe(20);
  aws.ec2.throttle({ share: 0.75 });
  await clock.run(1000);
  expect(await admitted(byId(unknownId))).toBe(5);
});

test.each([true, false])("a spot warning is backdated and kept (marked: %s)", async (marksWarnedSpotRequests) => {
  const { aws, clock, ec2, events } = setUp({ marksWarnedSpotRequests, pendingMs: 0, shutdownMs: 0 });
  const instance = aws.ec2.launch(home, { capacityType: "Spot" });
  aws.ec2.interrupt(instance.id, { deadlineSeconds: 20 });
  expect(events.at(-1)).toMatchObject({
    "detail-type": "EC2 Spot Instance Interruption Warning",
    detail: { "instance-id": instance.id, "instance-action": "terminate" },
  });
  expect(Date.parse(events.at(-1).time)).toBe(clock.now() - 100_000);
  const marked = new DescribeSpotInstanceRequestsCommand({
    Filters: [{ Name: "status-code", Values: ["marked-for-*"] }],
  });
  expect((await ec2.send(marked)).SpotInstanceRequests).toHaveLength(marksWarnedSpotRequests ? 1 : 0);
  await clock.run(19_999);
  expect(instance.state).toBe("running");
  await clock.run(1);
  expect(instance).toMatchObject({ state: "terminated", ended: { by: "ec2" } });
});

test("stopping, starting and terminating tell the listeners and the bus", async () => {
  const { aws, clock, events } = setUp();
  const changes = [];
  aws.ec2.onInstance((change) => changes.push(change));
  const { id } = aws.ec2.launch(home);
  for (const action of ["stop", "start", "terminate", "terminate", "start"]) {
    await clock.run(1000);
    aws.ec2[action](id);
  }
  expect(changes).toEqual(["launched", "started", "stopped", "started", "terminated"]);
  expect(events.map(({ detail }) => detail.state).join(" ")).toBe(
    "pending running stopping stopped pending running shutting-down terminated",
  );
});

test("a retirement is one Health event and a scheduled stop; a failed check has no event", async () => {
  const { aws, clock, ec2, events } = setUp({ pendingMs: 0 });
  const [a, b] = [aws.ec2.launch(home), aws.ec2.launch(home)];
  events.length = 0;
  aws.ec2.retire([a.id, b.id], { inSeconds: 60 });
  aws.ec2.impair(a.id, "system");
  const startTime = new Date(clock.now() + 60_000).toUTCString();
  expect(events).toMatchObject([
    { detail: { startTime, affectedEntities: [{ entityValue: a.id }, { entityValue: b.id }] } },
  ]);
  expect((await ec2.send(new DescribeInstanceStatusCommand({ InstanceIds: [a.id] }))).InstanceStatuses).toMatchObject([
    {
      SystemStatus: { Status: "impaired" },
      InstanceStatus: { Status: "ok" },
      Events: [{ Code: "instance-retirement" }],
    },
  ]);
  await clock.run(61_000);
  expect([a.state, b.state]).toEqual(["stopped", "stopped"]);
});

test("only a running instance becomes a target, and it drains when it leaves", async () => {
  const { aws, client, clock } = setUp();
  const elb = client(ElasticLoadBalancingV2Client);
  const TargetGroupArn = aws.ec2.seeded().targetGroupArn;
  const change = { TargetGroupArn, Targets: [{ Id: aws.ec2.launch(home).id }] };
  expect(await failure(elb.send(new RegisterTargetsCommand(change)))).toBe("InvalidTargetException");
  await clock.run(1000);
  await elb.send(new RegisterTargetsCommand(change));
  await elb.send(new DeregisterTargetsCommand(change));
  const { TargetHealthDescriptions } = await elb.send(new DescribeTargetHealthCommand({ TargetGroupArn }));
  expect(TargetHealthDescriptions).toMatchObject([{ TargetHealth: { State: "draining" } }]);
});
