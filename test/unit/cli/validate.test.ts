import { readFileSync } from "node:fs";
import { Environment } from "@marcbachmann/cel-js";
import { expect, it } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { customResourceDefinitions } from "../../../lib/api/crd.ts";
import { MAX_FILE_BYTES } from "../../../lib/cli/resources/read.ts";
import { run, saved } from "./support.ts";

const workers = readFileSync("examples/workers.yaml", "utf8");
const plane = readFileSync("examples/control-plane.yaml", "utf8");
const items = parseAllDocuments(workers).map((document) => document.toJS());
const fetched = items.map((item) => ({
  ...item,
  metadata: { ...item.metadata, uid: "u", resourceVersion: "7", creationTimestamp: null, managedFields: [{}] },
  status: { fromANewerDrover: true },
}));

it.each([
  ["documents", workers],
  ["a control plane", plane],
  ["a List from kubectl get", stringify({ apiVersion: "v1", kind: "List", items: fetched, metadata: {} })],
  ["JSON with tabs", JSON.stringify({ apiVersion: "v1", kind: "List", items }, null, "\t")],
  ["a JSON array", JSON.stringify(items)],
  ["a BOM, CRLF and empty documents", `\uFEFF---\n${workers}---\n# the end\n`.replaceAll("\n", "\r\n")],
  ["UTF-16", Buffer.from(`\uFEFF${workers}`, "utf16le")],
  ["a field with no value", workers.replace("  replicas: 3", "  replicas:")],
])("accepts %s", async (_, content) => {
  expect(await run("validate", saved(content))).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/valid, 2 resources$/),
  });
});

it.each([
  [
    "instanceTypes:",
    "instanceType:",
    '9:5: spec.providerSpec.instanceType: unknown field; did you mean "instanceTypes"?',
  ],
  ["ami-00000000000000001", "ubuntu", "8:5: spec.providerSpec.image: is not valid; it must be an AMI id"],
  [
    "type: Filters",
    "type: Tags",
    "13:9: spec.providerSpec.subnets[0].type: is missing or not an allowed value; use one of ID, ARN, Filters",
  ],
  [
    "capacityType: SpotWithFallback",
    "maxPrice: 0.5",
    "10:5: spec.providerSpec.maxPrice: is not valid; it is only for Spot",
  ],
  ["type: AL2023", "type: Custom", "18:3: spec.bootstrap: is not valid; type Custom needs userData"],
  ["replicas: 3", "replica: 3", '29:3: spec.replica: unknown field; did you mean "replicas"?'],
  ["replicas: 3", "replicas: -1", "29:3: spec.replicas: is too small; the least is 0"],
  ["replicas: 3", 'replicas: "3"', "29:3: spec.replicas: has the wrong type; write a number"],
  ["replicas: 3", "maxAge: 3 days", "29:3: spec.maxAge: is not valid; write a duration"],
  ["replicas: 3", "strategy: { rollingUpdate: { maxSurge: 0 } }", "maxSurge and maxUnavailable cannot both be 0"],
  [
    "replicas: 3",
    'maintenanceWindows: [{ schedule: "0 0 * * *", duration: 1h, timeZone: Mars }]',
    "29:3: spec.maintenanceWindows: never opens",
  ],
  ["matchLabels: { pool: workers", "matchLabels: { pool: other", "28:1: spec: is not valid; selector must match"],
  [
    "        labels: { pool: workers",
    "        labels: { gpu: yes",
    "38:19: spec.template.spec.nodeTemplate.labels.gpu: has the wrong type; put it in quotes",
  ],
  ["        labels: { pool", "        labels: { a b", "each key must be a qualified name"],
  [
    "        labels: { pool: workers }",
    "        taints: [{ key: a, effect: NoSchedule }, { key: a, effect: NoSchedule }]",
    "taints[1]: repeats the key and effect",
  ],
  [
    "classRef: { name: general }",
    "class: { providerSpec: { image: ami-1, instanceTypes: [m5.large], subnets: [{ type: ID, id: subnet-1 }] } }",
    "36:16: spec.template.spec.class.providerSpec.securityGroups: is missing",
  ],
  ["kind: MachineClass", "kind: MachineClas", '2:1: kind: unknown kind; did you mean "MachineClass"?'],
  ["drover.io/v1", "machine.sapcloud.io/v1alpha1", "1:1: apiVersion: is not Drover's"],
  ["apiVersion: drover.io/v1\n", "", "1:1: this is no Kubernetes object, since it has no apiVersion"],
  [
    "name: workers",
    "name: Workers",
    "27:3: metadata.name: is not valid; use lower-case letters, digits, dashes and dots",
  ],
  ["---\n", "", "apiVersion is set twice"],
])("with %j as %j, names the one mistake and its line", async (before, after, expected) => {
  const { code, stderr } = await run("validate", saved(workers.replace(before, after)));
  expect([code, stderr.split("\n")]).toEqual([2, [expect.stringContaining(expected)]]);
});

it("finds an item's line inside a List, and a name that is used twice", async () => {
  const list = stringify({ apiVersion: "v1", kind: "List", items: [items[0], structuredClone(items[0])] });
  const { problems } = JSON.parse((await run("validate", "-o", "json", saved(list))).stdout);
  expect(problems).toMatchObject([
    { field: "metadata.name", line: list.split("\n").lastIndexOf("      name: general") + 1 },
  ]);
});

it("says what it did not check", async () => {
  const others = `${workers.replace("provider: aws", "provider: metal")}---\napiVersion: v1\nkind: Secret\n`;
  expect((await run("validate", saved(others))).stdout).toContain(
    "skipped 1 that is not Drover's; the providerSpec of metal is left to its driver",
  );
});

it("refuses a file past the limit, and aliases that explode", async () => {
  const bomb = [..."bcdefghij"].map((name, i) => `${name}: &${name} [${`*${"abcdefghi"[i]},`.repeat(9)}]`).join("\n");
  const files = [saved(Buffer.alloc(MAX_FILE_BYTES + 1, "#")), saved(`apiVersion: v1\nkind: List\na: &a [x]\n${bomb}`)];
  expect((await run("validate", ...files)).stderr).toMatch(/past the limit of 32 MiB.*aliases expand without end/s);
});

it("can evaluate every CEL rule that the CRDs have for a new object", () => {
  const rules = [...JSON.stringify(customResourceDefinitions()).matchAll(/"rule":("(?:[^"\\]|\\.)*")/g)].map(
    ([, rule]) => JSON.parse(rule),
  );
  const environment = new Environment({
    homogeneousAggregateLiterals: false,
    enableOptionalTypes: true,
  }).registerVariable("self", "dyn");
  const ours = [...new Set(rules)].filter((rule) => !/oldSelf|format\.qualifiedName/.test(rule));
  expect(ours.length).toBeGreaterThan(10);
  expect(ours.filter((rule) => !environment.check(rule).valid)).toEqual([]);
});
