import { expect, test } from "vitest";
import { deploymentFor } from "../../../sandbox/simulation/installation.ts";
import { isAllowed, prefixed } from "../../unit/infra/iam.ts";
import { oneMachine } from "./support.ts";

test("the synthesized policies allow each call to SSM that an upgrade makes", async () => {
  const { sim, cluster, ask, commands } = await oneMachine({ document: "Mine" });
  commands.putDocument("Mine", { parameters: ["upgradeTo"], steps: 2 });
  const calls = new Map();
  sim.aws.onCall((call) => call.action.includes("Command") && calls.set(call.action, call));
  ask("version=1.34.2");
  await sim.converge();

  const { id, tags, account, region } = cluster.instanceOf("single");
  const arn = (service, resource) => `arn:aws:${service}:${region}:${account}:${resource}`;
  const questions = [
    ["SendCommand", arn("ec2", `instance/${id}`), prefixed("ssm:resourceTag", tags)],
    ["SendCommand", arn("ssm", "document/Mine")],
    ["GetCommandInvocation", "*"],
    ["ListCommandInvocations", "*"],
  ];
  expect([...calls.keys()]).toEqual([...new Set(questions.map(([action]) => action))]);
  const deployment = deploymentFor([{ name: "demo" }]);
  for (const [action, resource, more] of questions) {
    const { roleArn: role, sessionTags } = calls.get(action).caller;
    const context = { ...more, "aws:RequestedRegion": region };
    const request = { role, tags: sessionTags, action: `ssm:${action}`, resource, context };
    expect(await isAllowed(deployment, request), `${action} on ${resource}`).toBe(true);
  }
});
