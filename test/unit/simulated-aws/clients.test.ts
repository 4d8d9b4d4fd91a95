import { Readable } from "node:stream";
import { DescribeInstancesCommand, EC2Client, RunInstancesCommand } from "@aws-sdk/client-ec2";
import { DescribeClusterCommand, EKSClient } from "@aws-sdk/client-eks";
import { DescribeTargetGroupsCommand, ElasticLoadBalancingV2Client } from "@aws-sdk/client-elastic-load-balancing-v2";
import { GetInstanceProfileCommand, IAMClient } from "@aws-sdk/client-iam";
import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { GetParameterCommand, GetParametersByPathCommand, ParameterNotFound, SSMClient } from "@aws-sdk/client-ssm";
import { AssumeRoleCommand, STSClient } from "@aws-sdk/client-sts";
import { expect, test } from "vitest";
import { home, imageParameter, images } from "../../../sandbox/aws/index.ts";
import { abroad, failure, setUp } from "./support.ts";

const queryError = (code) => `<ErrorResponse><Error><Type>Sender</Type><Code>${code}</Code></Error></ErrorResponse>`;

test.each([
  [IAMClient, new GetInstanceProfileCommand({ InstanceProfileName: "x" }), 404, queryError("NoSuchEntity")],
  [
    ElasticLoadBalancingV2Client,
    new DescribeTargetGroupsCommand({ TargetGroupArns: ["x"] }),
    400,
    queryError("TargetGroupNotFound"),
  ],
  [SSMClient, new GetParameterCommand({ Name: "/x" }), 400, '{"__type":"ParameterNotFound"}'],
  [
    EC2Client,
    new DescribeInstancesCommand({ InstanceIds: ["i-01234567"] }),
    400,
    "<Response><Errors><Error><Code>InvalidInstanceID.NotFound</Code></Error></Errors></Response>",
  ],
])("error %# looks like the one that the SDK makes of AWS's answer", async (Client, command, statusCode, body) => {
  const handle = async () => ({ response: { statusCode, headers: {}, body: Readable.from([Buffer.from(body)]) } });
  const credentials = { accessKeyId: "test", secretAccessKey: "test" };
  const real = new Client({ region: home.region, credentials, requestHandler: { handle } });
  const shapeOf = ({ name, $fault, $metadata }) => ({ name, $fault, status: $metadata.httpStatusCode });
  const simulated = await setUp().client(Client).send(command).catch(shapeOf);
  expect(simulated).toEqual(await real.send(command).catch(shapeOf));
});

test("what is not simulated fails, and is remembered", async () => {
  const { aws, ec2, describe } = setUp();
  await expect(ec2.send(new RunInstancesCommand({ MinCount: 1, MaxCount: 1 }))).rejects.toThrow("ec2:RunInstances");
  await expect(describe({ DryRun: true })).rejects.toThrow("DryRun");
  expect(aws.unsupported()).toHaveLength(2);
});

test("a session acts in its role's account, with its tags, until it expires", async () => {
  const { aws, client, clock } = setUp();
  const [own, RoleArn] = ["arn:aws:iam::111111111111:role/own", "arn:aws:iam::222222222222:role/provider"];
  aws.putRole(RoleArn, [own]);
  aws.ec2.launch(abroad);
  const assume = (roleArn, more) =>
    client(STSClient, {}, { ...home, roleArn }).send(
      new AssumeRoleCommand({ RoleArn, RoleSessionName: "test", Tags: [{ Key: "cluster", Value: "a" }], ...more }),
    );
  expect(await failure(assume(`${own}-other`))).toBe("AccessDenied");
  expect(await failure(assume(own, { DurationSeconds: 3601 }))).toBe("ValidationError");

  const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey } = (await assume(own)).Credentials;
  const ec2 = client(EC2Client, { region: abroad.region, credentials: async () => ({ accessKeyId, secretAccessKey }) });
  const calls = [];
  aws.onCall((call) => calls.push(call));
  expect((await ec2.send(new DescribeInstancesCommand({}))).Reservations).toHaveLength(1);
  const caller = { ...abroad, roleArn: RoleArn, originRoleArn: own, sessionTags: { cluster: "a" } };
  expect(calls).toMatchObject([{ service: "ec2", action: "DescribeInstances", write: false, caller }]);

  const lift = aws.authorize((call) => call.caller.sessionTags.cluster !== "a");
  expect(await failure(ec2.send(new DescribeInstancesCommand({})))).toBe("UnauthorizedOperation");
  lift();
  await clock.run(3_600_000);
  expect(await failure(ec2.send(new DescribeInstancesCommand({})))).toBe("RequestExpired");
});

test("an abort ends the wait for a call that is held", async () => {
  const ec2 = setUp().client(EC2Client, {}, { ...home, around: () => new Promise(() => controller.abort()) });
  const controller = new AbortController();
  expect(await failure(ec2.send(new DescribeInstancesCommand({}), { abortSignal: controller.signal }))).toBe(
    "AbortError",
  );
});

test("parameters come ten to a page, and the image parameter moves", async () => {
  const { aws, client } = setUp();
  const ssm = client(SSMClient);
  for (const name of [..."abcdefghijkl", "deeper/m"]) aws.putParameter(home, `/registry/${name}`, "{}");
  const first = await ssm.send(new GetParametersByPathCommand({ Path: "/registry" }));
  const second = await ssm.send(new GetParametersByPathCommand({ Path: "/registry", NextToken: first.NextToken }));
  expect([first.Parameters.length, second.Parameters.length, second.NextToken]).toEqual([10, 2, undefined]);

  const read = async (Name) => (await ssm.send(new GetParameterCommand({ Name }))).Parameter.Value;
  expect(await read(imageParameter)).toBe(images.first);
  aws.putParameter(home, imageParameter, images.second);
  expect(await read(imageParameter)).toBe(images.second);
  expect((await read("/absent").catch((error) => error)) instanceof ParameterNotFound).toBe(true);
});

test("clusters and secrets are found only in their own place", async () => {
  const { aws, client } = setUp();
  aws.putEksCluster(abroad, { name: "a", endpoint: "https://a.invalid", ca: "PEM" });
  aws.putSecret(abroad, "drover/a", "kubeconfig");
  const cluster = (place) => client(EKSClient, {}, place).send(new DescribeClusterCommand({ name: "a" }));
  const secret = (place) =>
    client(SecretsManagerClient, {}, place).send(new GetSecretValueCommand({ SecretId: "drover/a" }));
  expect((await cluster(abroad)).cluster.certificateAuthority.data).toBe(btoa("PEM"));
  expect((await secret(abroad)).SecretString).toBe("kubeconfig");
  expect([await failure(cluster(home)), await failure(secret(home))]).toEqual(
    Array(2).fill("ResourceNotFoundException"),
  );
});
