import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { App, Stack } from "aws-cdk-lib/core";
import { afterAll, expect, it } from "vitest";
import { bundleEntry } from "../../../infra/bundles.ts";
import { addDroverStacks, Drover, DroverMember } from "../../../infra/index.ts";
import { sourceOf } from "../../../infra/provider.ts";
import { synthesize } from "../../../infra/synthesize.ts";
import { readStacks } from "../../../sandbox/world/index.ts";
import { isAllowed } from "./iam.ts";

const outdir = mkdtempSync(join(tmpdir(), "drover-cdk-"));
afterAll(() => rmSync(outdir, { recursive: true }));
const newApp = () => new App({ outdir, autoSynth: false, stackTraces: false });

const home = { account: "111111111111", region: "us-east-1" };
const away = { account: "222222222222", region: "eu-west-1" };
const clusterOf = (name, place, providers) => ({ name, ...place, access: { eks: { name } }, providers });
const config = {
  ...home,
  clusters: [
    clusterOf("near", home, ["aws", "metal"]),
    clusterOf("far", away, ["metal"]),
    clusterOf("plain", { ...away, region: "eu-west-2" }, ["aws"]),
  ],
};
const props = { ...config, bundles: false };
const queueOf = ({ account, region }) => `arn:aws:sqs:${region}:${account}:orders`;
const metal = {
  entry: "metal.ts",
  permissions: (place) => [{ Effect: "Allow", Action: "sqs:SendMessage", Resource: queueOf(place) }],
};

it("gives a provider a queue, a function, and a role in just the places that use it", async () => {
  const deployment = readStacks(synthesize(config, { providers: { metal } }));
  const { roleArn } = deployment.functions.find(({ name }) => name === "metal");
  expect(deployment.mappings.filter(({ functionName }) => functionName === "metal")).toMatchObject([
    { queueArn: "arn:aws:sqs:us-east-1:111111111111:drover-metal.fifo" },
  ]);
  const roles = deployment.roles.filter(({ arn }) => arn.endsWith("-provider-metal"));
  expect(roles.map(({ trusts }) => trusts)).toEqual([[roleArn], [roleArn]]);

  const maySend = (role, place) => isAllowed(deployment, { role, action: "sqs:SendMessage", resource: queueOf(place) });
  const asked = [maySend(roles[0].arn, home), maySend(roles[1].arn, away), maySend(roleArn, home)];
  expect(await Promise.all(asked)).toEqual([true, true, false]);
  const awsRole = "arn:aws:iam::111111111111:role/drover-us-east-1-provider-aws";
  expect(deployment.roles.find(({ arn }) => arn === awsRole).trusts).not.toContain(roleArn);
});

it("fails to synthesize while a listed provider is not added, to the construct or to a member", () => {
  expect(() => synthesize(config)).toThrow(
    'clusters[0].providers[1]: the provider metal was never added to drover/Drover; call addProvider("metal"',
  );

  const app = newApp();
  const drover = new Drover(new Stack(app, "Home", { env: home }), "Drover", props);
  const member = new DroverMember(new Stack(app, "Away", { env: away }), "Member", props);
  drover.addProvider("metal", metal);
  expect(() => member.node.validate()).toThrow("never added to Away/Member");
  drover.addMember(member);
  expect(member.node.validate()).toEqual([]);
});

it.each([
  ["metl", metal, 'no cluster lists it in `providers`; did you mean "metal"?'],
  ["aws", metal, "built in"],
  ["metal", {}, "give either `entry` or `bundle`"],
  ["metal", { ...metal, bundle: "out" }, "give either `entry` or `bundle`"],
  ["metal", { ...metal, policy: [] }, "unknown prop policy"],
  ["metal", { ...metal, capabilities: ["route"] }, "unknown capability route"],
])("refuses addProvider(%j, %j)", (name, given, message) => {
  expect(() => addDroverStacks(newApp(), props).drover.addProvider(name, given)).toThrow(message);
});

it("refuses a provider twice, code that is not there, and a module with no handler", () => {
  const { drover } = addDroverStacks(newApp(), props);
  drover.addProvider("metal", metal);
  expect(() => drover.addProvider("metal", metal)).toThrow("before");
  expect(sourceOf("metal", { bundle: outdir })).toThrow(`there is no file ${outdir}/index.mjs`);
  writeFileSync(join(outdir, "driver.ts"), "export const driver = {};");
  expect(() => bundleEntry(join(outdir, "driver.ts"))).toThrow("export const handler = createProviderHandler");
});
