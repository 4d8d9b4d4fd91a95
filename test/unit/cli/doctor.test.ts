import { expect, it } from "vitest";
import { checkAccessEntry, judgeEksEndpoint } from "../../../lib/cli/doctor/access.ts";
import { judgePolicy } from "../../../lib/cli/doctor/policy.ts";
import { checkConfig } from "../../../lib/config/check.ts";

// moto has no access entries, so what is particular to EKS is checked here, and the rest in the wire tier.

const place = { account: "111111111111", region: "us-east-1" };
const vpc = { id: "vpc-0123abcd", subnets: ["subnet-0123abcd"], securityGroups: ["sg-0123abcd"] };
const installed = (more = {}, access = {}) =>
  checkConfig({
    ...place,
    ...more,
    clusters: [{ name: "demo", ...place, access: { eks: { name: "demo" }, ...access }, nodeRoles: ["nodes"] }],
  });
const eks = (resourcesVpcConfig = {}, authenticationMode = "API") => ({
  endpoint: "https://demo.example",
  resourcesVpcConfig,
  accessConfig: { authenticationMode },
});
const closed = eks({ endpointPublicAccess: false });

it.each([
  [installed(), eks({ publicAccessCidrs: ["0.0.0.0/0"] }), false, "ok: https://demo.example is open"],
  [installed(), undefined, false, "failed: there is no EKS cluster demo"],
  [installed(), { status: "CREATING" }, false, "failed: the EKS cluster demo has no endpoint"],
  [installed(), closed, false, "failed: the endpoint is private"],
  [
    installed(),
    eks({ publicAccessCidrs: ["203.0.113.0/24"] }),
    false,
    "failed: the endpoint admits only 203.0.113.0/24",
  ],
  [installed({}, { endpoint: "https://10.0.0.1" }), eks(), false, "failed: https://10.0.0.1 is private"],
  [installed({ vpc }), closed, false, "unknown: the functions connect to https://demo.example from vpc-0123abcd"],
  [installed({ vpc }), closed, true, "ok: the functions reach"],
])("judges the endpoint as the functions see it (%#)", (installation, described, isSwept, expected) => {
  const { result, message } = judgeEksEndpoint(installation, installation.clusters[0].entry, described, isSwept);
  expect(`${result}: ${message}`).toContain(expected);
});

const [drover, nodes] = ["drover-us-east-1-kubernetes", "nodes"];

it.each([
  ["API", { [drover]: ["drover:controllers"], [nodes]: [] }, "ok"],
  ["API_AND_CONFIG_MAP", { [drover]: ["drover:controllers"] }, "ok"],
  ["CONFIG_MAP", {}, "failed: the cluster ignores access entries"],
  ["API", { [nodes]: [] }, `${drover} has no access entry`],
  ["API", { [drover]: ["viewers"] }, "lacks the group drover:controllers"],
  ["API", { [drover]: ["drover:controllers"] }, "role/nodes has no access entry"],
])("checks the access entries under %s (%#)", async (mode, entries, expected) => {
  async function send({ input }) {
    const kubernetesGroups = entries[input.principalArn.split("/").pop()];
    if (kubernetesGroups) return { accessEntry: { kubernetesGroups } };
    throw Object.assign(new Error(), { name: "ResourceNotFoundException" });
  }
  const { result, message } = await checkAccessEntry(() => ({ send }), installed().clusters[0], eks({}, mode));
  expect(`${result}: ${message}`).toContain(expected);
});

const seen = (status, observedGeneration = 2) => ({
  observedGeneration,
  conditions: [{ type: "Ready", status, message: "what Drover found" }],
});
const onMars = [{ schedule: "@daily", duration: "1h", timeZone: "Mars" }];

it.each([
  [{ machines: 1 }, seen("True"), /^ok: Drover follows its 1 budget$/],
  [{ machines: 0 }, seen("True"), /^ok: .*machines is 0 at all times/],
  [{ machines: 1 }, seen("False"), /^failed: what Drover found/],
  [{ machines: 1 }, seen("True", 1), /^failed: Drover has not read its last change/],
  [{ machines: 0, during: onMars }, {}, /^failed: spec.budgets\[0\].during never opens/],
])("judges a DisruptionPolicy (%#)", (budget, status, expected) => {
  const metadata = { name: "cluster", generation: 2 };
  const { result, message } = judgePolicy({ metadata, spec: { budgets: [budget], podSurge: "Auto" }, status });
  expect(`${result}: ${message}`).toMatch(expected);
});
