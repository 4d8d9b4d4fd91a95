import { describe, expect, it } from "vitest";
import { synthesize } from "../../../infra/synthesize.ts";
import { readStacks } from "../../../sandbox/world/deployment.ts";
import { isAllowed, prefixed } from "./iam.ts";

const [HOME, MEMBER] = ["111111111111", "222222222222"];
const cluster = (name, access) => ({
  name,
  account: MEMBER,
  region: "eu-west-1",
  access,
  nodeRoles: [`${name}-nodes`],
});
const stacks = synthesize({
  account: HOME,
  region: "us-east-1",
  imageParameters: ["/images/*"],
  vpc: { id: "vpc-0123abcd", subnets: ["subnet-0123abcd"], securityGroups: ["sg-0123abcd"] },
  clusters: [
    cluster("red", { eks: { name: "red" } }),
    cluster("blue", { kubeconfigSecret: "drover/blue" }),
    cluster("green", { kubeconfigSecret: `arn:aws:secretsmanager:us-west-2:${MEMBER}:secret:green-AbCdEf` }),
  ],
});
const deployment = readStacks(stacks);
const may = (request) => isAllowed(deployment, request);

const functionRole = (name) => `arn:aws:iam::${HOME}:role/drover-us-east-1-function-${name}`;
const role = (name) => `arn:aws:iam::${MEMBER}:role/${name}`;
const [provider, kubernetes] = [role("drover-eu-west-1-provider-aws"), role("drover-eu-west-1-kubernetes")];
const arn = (service, resource) => `arn:aws:${service}:eu-west-1:${MEMBER}:${resource}`;
const instance = arn("ec2", "instance/i-1");
const session = (name) => ({ "drover.io/cluster": name });
const ownership = (name) => ({ ...session(name), "drover.io/installation": "drover", "drover.io/provider": "aws" });

describe("a provider's session for the cluster red", () => {
  const red = (action, resource, context) => may({ role: provider, tags: session("red"), action, resource, context });
  const strangers = [
    ownership("blue"),
    { ...ownership("red"), "drover.io/installation": "other" },
    { ...ownership("red"), "drover.io/provider": "other" },
    {},
  ];

  it.each([
    ["ec2:TerminateInstances", instance, "aws:ResourceTag"],
    ["ssm:SendCommand", instance, "ssm:resourceTag"],
    ["ec2:DeleteLaunchTemplate", arn("ec2", "launch-template/lt-1"), "aws:ResourceTag"],
    ["ec2:RunInstances", arn("ec2", "launch-template/lt-1"), "aws:ResourceTag"],
    ["ec2:RunInstances", instance, "aws:RequestTag"],
    ["ec2:CreateFleet", instance, "aws:RequestTag"],
    ["ec2:CreateLaunchTemplate", arn("ec2", "launch-template/lt-1"), "aws:RequestTag"],
  ])("may %s %s only with red's tags", async (action, resource, prefix) => {
    expect(await red(action, resource, prefixed(prefix, ownership("red")))).toBe(true);
    for (const tags of strangers) expect(await red(action, resource, prefixed(prefix, tags))).toBe(false);
  });

  it("sets ownership tags only at creation, and removes none", async () => {
    const claim = prefixed("aws:RequestTag", ownership("red"));
    const owned = prefixed("aws:ResourceTag", ownership("red"));
    expect(await red("ec2:CreateTags", instance, { ...claim, "ec2:CreateAction": "CreateFleet" })).toBe(true);
    expect(await red("ec2:CreateTags", instance, claim)).toBe(false);
    expect(await red("ec2:CreateTags", instance, { ...claim, ...owned })).toBe(false);
    const keys = (...more) => ({ "aws:TagKeys": ["drover.io/retained", ...more] });
    expect(await red("ec2:CreateTags", instance, { ...owned, ...keys() })).toBe(true);
    expect(await red("ec2:CreateTags", instance, { ...owned, ...keys("drover.io/cluster") })).toBe(false);
    expect(await red("ec2:CreateTags", instance, keys())).toBe(false);
    expect(await red("ec2:DeleteTags", instance, owned)).toBe(false);
  });

  it("passes only red's node roles, and only to EC2", async () => {
    const pass = (name, to = "ec2") =>
      red("iam:PassRole", role(name), { "iam:PassedToService": `${to}.amazonaws.com` });
    expect(await pass("red-nodes")).toBe(true);
    expect([await pass("blue-nodes"), await pass("admin"), await pass("red-nodes", "lambda")]).toEqual([
      false,
      false,
      false,
    ]);
  });

  it("reads the image parameters and no other", async () => {
    expect(await red("ssm:GetParameter", arn("ssm", "parameter/aws/service/eks/x"))).toBe(true);
    expect(await red("ssm:GetParameter", arn("ssm", "parameter/images/nodes"))).toBe(true);
    expect(await red("ssm:GetParameter", arn("ssm", "parameter/database/password"))).toBe(false);
  });
});

it("lets the Kubernetes role reach only its session's cluster", async () => {
  const as = (name, action, resource) => may({ role: kubernetes, tags: session(name), action, resource });
  const describeRed = ["eks:DescribeCluster", arn("eks", "cluster/red")];
  const read = (name) => ["secretsmanager:GetSecretValue", arn("secretsmanager", `secret:${name}-AbCdEf`)];
  expect([await as("red", ...describeRed), await as("blue", ...describeRed)]).toEqual([true, false]);
  expect([await as("blue", ...read("drover/blue")), await as("red", ...read("drover/blue"))]).toEqual([true, false]);
  expect(await as("blue", ...read("drover/blue-admin"))).toBe(false);
});

it("lets a secret's key be used in the secret's own region, and only through Secrets Manager", async () => {
  const decrypts = (region, service) =>
    may({
      role: kubernetes,
      tags: session("green"),
      action: "kms:Decrypt",
      resource: `arn:aws:kms:${region}:${MEMBER}:key/k`,
      context: { "kms:ViaService": `${service}.${region}.amazonaws.com` },
      resourcePolicy: {
        Version: "2012-10-17",
        Statement: [
          { Effect: "Allow", Principal: { AWS: `arn:aws:iam::${MEMBER}:root` }, Action: "kms:*", Resource: "*" },
        ],
      },
    });
  const asked = [
    ["us-west-2", "secretsmanager"],
    ["eu-west-1", "secretsmanager"],
    ["us-west-2", "s3"],
  ];
  expect(await Promise.all(asked.map((each) => decrypts(...each)))).toEqual([true, true, false]);
});

describe("the functions", () => {
  const tagged = (tags) => ({ ...prefixed("aws:RequestTag", tags), "aws:TagKeys": Object.keys(tags) });
  const assume = (name, resource, tags = session("red"), policies = undefined) =>
    may({ role: functionRole(name), action: "sts:AssumeRole", resource, context: tagged(tags), policies });
  const anything = [{ Version: "2012-10-17", Statement: [{ Effect: "Allow", Action: "*", Resource: "*" }] }];

  it.each([
    ["core", true, false],
    ["relay", true, false],
    ["aws", true, true],
    ["aws-events", true, true],
    ["tick", false, false],
    ["timer", false, false],
  ])("%s: Kubernetes %s, EC2 %s, by its own policy and by the roles' trust", async (name, ...expected) => {
    for (const policies of [undefined, anything]) {
      const answers = [kubernetes, provider].map((target) => assume(name, target, session("red"), policies));
      expect(await Promise.all(answers)).toEqual(expected);
    }
  });

  it("get no session without a cluster, or with a tag besides", async () => {
    expect(await assume("aws", provider, {})).toBe(false);
    expect(await assume("aws", provider, { ...session("red"), admin: "true" })).toBe(false);
  });

  it("leave the core's code no way to EC2, even in a VPC", async () => {
    const source = { "lambda:SourceFunctionArn": `arn:aws:lambda:us-east-1:${HOME}:function:drover-core` };
    const context = { ...source, "aws:RequestedRegion": "eu-west-1", ...prefixed("aws:ResourceTag", ownership("red")) };
    for (const caller of [functionRole("core"), kubernetes]) {
      const own = `arn:aws:ec2:eu-west-1:${caller.split(":")[4]}`;
      for (const [action, resource] of [
        ["ec2:DescribeInstances", "*"],
        ["ec2:DescribeSubnets", "*"],
        ["ec2:TerminateInstances", `${own}:instance/i-1`],
        ["ec2:DeleteNetworkInterface", `${own}:network-interface/eni-1`],
      ]) {
        expect(await may({ role: caller, tags: session("red"), action, resource, context })).toBe(false);
      }
    }
    // Lambda itself, attaching the function.
    expect(await may({ role: functionRole("core"), action: "ec2:DescribeSubnets" })).toBe(true);
  });
});

it("admits to the bus only AWS's events, from registered accounts", async () => {
  const { Properties } = Object.values(stacks[0].template.Resources).find(({ Type }) => Type.endsWith("BusPolicy"));
  const forwarder = deployment.roles.find((each) => each.arn === role("drover-eu-west-1-events"));
  const put = (account, source) =>
    may({
      role: forwarder.arn.replace(MEMBER, account),
      policies: forwarder.policies,
      action: "events:PutEvents",
      resource: `arn:aws:events:us-east-1:${HOME}:event-bus/drover`,
      resourcePolicy: { Version: "2012-10-17", Statement: [Properties.Statement] },
      context: { "events:source": [source] },
    });
  expect(await put(MEMBER, "aws.ec2")).toBe(true);
  expect([await put("333333333333", "aws.ec2"), await put(MEMBER, "drover.io")]).toEqual([false, false]);
});

it("lets the first release's reader of warnings go on, beside today's, until a deploy has removed its mapping", async () => {
  const resource = `arn:aws:sqs:us-east-1:${HOME}:drover-warnings`;
  const reading = (name) => may({ role: functionRole(name), action: "sqs:ReceiveMessage", resource });
  expect(await Promise.all(["aws", "aws-events", "core"].map(reading))).toEqual([true, true, false]);
});
