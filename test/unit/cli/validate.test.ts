import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { Environment } from "@marcbachmann/cel-js";
import { expect, it } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { customResourceDefinitions } from "../../../lib/api/crd.ts";
import { MAX_REPLICAS } from "../../../lib/api/fleet.ts";
import { architectureOf } from "../../../lib/cli/resources/architectures.ts";
import { MAX_FILE_BYTES } from "../../../lib/cli/resources/read.ts";
import { MAX_VALUES, requireFewValues } from "../../../lib/config/yaml-limits.ts";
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
  [
    "classRef: { name: general }",
    "holdTimeout: 1d",
    "36:7: spec.template.spec.holdTimeout: is not valid; write a duration",
  ],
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

const listOf = (content) => `{"apiVersion":"v1","kind":"List","items":${content}}`;
const stairs = (levels) => Array.from({ length: levels }, (_, i) => `${" ".repeat(i)}a:`).join("\n");
const chain = Array.from({ length: 70 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}]`).join("\n");

it("refuses four million numbers in a heap that could not hold their tree", () => {
  const file = saved(listOf(`[${"1,".repeat(4e6)}1]`));
  const script = `import("./lib/cli/main.ts").then(async ({ main }) => process.exit(await main(["validate", "${file}"])))`;
  const { status, stderr } = spawnSync(process.execPath, ["--max-old-space-size=128", "--import", "tsx", "-e", script]);
  expect([status, String(stderr)]).toEqual([2, expect.stringContaining("is past the limit of 1,000,000 values")]);
}, 60_000);

it.each([
  [
    "deep JSON arrays",
    listOf("[".repeat(1e5) + "]".repeat(1e5)),
    /1:105: is nested too deeply, past the limit of 64 levels/,
  ],
  ["deep JSON objects", '{"a":'.repeat(1e5), /limit of 64 levels/],
  ["deep block lists", `${"- ".repeat(2e4)}x`, /limit of 64 levels/],
  ["deep block mappings", stairs(1000), /limit of 64 levels/],
  ["deep keys", `${"? ".repeat(2e4)}x`, /limit of 64 levels/],
  ["deep mappings on one line", `${"a: ".repeat(2e4)}x`, /limit of 64 levels/],
  ["depth that only aliases reach", `a0: &a0 [x]\n${chain}`, /aliases expand .* limit of 64 levels/],
  ["many aliases of a long text", `apiVersion: &a ${"x".repeat(1e5)}\nb: [${"*a,".repeat(999)}]`, /1,000,000 values/],
  [
    "aliases that add up over documents",
    `---\napiVersion: &a [${"1,".repeat(500)}]\nb: [${"*a,".repeat(500)}]\n`.repeat(5),
    /aliases expand .* limit of 1,000,000 values/,
  ],
  ["a flood of documents", "---\n".repeat(20_001), /limit of 20,000 documents/],
  ["a flood of mistakes, at the first", `[${",".repeat(5e4)}]`, /^\S+:1:\d: Unexpected , in flow sequence[^\n]*$/],
  ["a List whose kind is misspelt", listOf("[]").replace("List", "list "), /1:20: its kind is misspelt/],
  ["a comment above JSON", `// exported\n${listOf("[]")}`, /1:1: has a \/\/ comment/],
  ["a merge of what is no mapping", "apiVersion: &a v1\n<<: *a", /Merge sources must be maps/],
])("validate and import refuse %s", async (_, content, expected) => {
  for (const command of ["validate", "import"]) {
    const { code, stderr } = await run(command, saved(content));
    expect([code, stderr.replace("error: ", "")]).toEqual([2, expect.stringMatching(expected)]);
  }
});

it("has room for the Machines of the largest cluster, as kubectl prints them", async () => {
  const condition = (type) => ({
    type,
    status: "True",
    reason: type,
    message: "",
    lastTransitionTime: "t",
    observedGeneration: 1,
  });
  const machine = (name) => ({
    apiVersion: "drover.io/v1",
    kind: "Machine",
    metadata: { ...fetched[1].metadata, name, labels: { a: "1", b: "2", c: "3" }, finalizers: ["drover.io/finalizer"] },
    spec: { ...items[1].spec.template.spec, providerID: "aws:///us-east-1a/i-1" },
    status: { phase: "Running", conditions: [..."ABCDEFGHIJKL"].map(condition) },
  });
  const share = 20;
  const machines = Array.from({ length: MAX_REPLICAS / share }, (_, i) => machine(`m-${i}`));
  const text = listOf(JSON.stringify(machines, null, 4));
  expect(() => requireFewValues(text, MAX_VALUES / share)).not.toThrow();
  expect((await run("validate", saved(text))).stdout).toMatch(/valid, 250 resources$/);
});

const typed = (text, types) => text.replace(/instanceTypes: .*/, `instanceTypes: [${types}]`);
const mixed = typed(workers, "m6i.large, m7g.large");
const [mixedClass, deployment] = mixed.split("---\n");
const inline = `class: ${JSON.stringify(parseAllDocuments(mixed)[0].toJS().spec)}`;
const MIXES = "instanceTypes: mixes architectures: m6i.large is x86_64 and m7g.large is arm64";

it.each([
  ["a deployment", [mixed], `9:5: spec.providerSpec.${MIXES}, so the MachineDeployment workers cannot use it`],
  ["a deployment in another file", [deployment, mixedClass], "so the MachineDeployment workers cannot"],
  ["a control-plane set", [typed(plane, "m6i.large, m7g.large")], "so the ControlPlaneMachineSet"],
  [
    "a Machine",
    [mixedClass, "{apiVersion: drover.io/v1, kind: Machine, metadata: {name: m}, spec: {classRef: {name: general}}}"],
    "so the Machine m cannot",
  ],
  ["a deployment, inline", [deployment.replace(/classRef: .*/, inline)], `template.spec.class.providerSpec.${MIXES}`],
])("refuses a class that mixes architectures for %s", async (_, contents, expected) => {
  const { code, stderr } = await run("validate", ...contents.map((content) => saved(content)));
  expect([code, stderr.split("\n")]).toEqual([2, [expect.stringContaining(expected)]]);
});

it.each([
  ["alone", mixedClass],
  ["beside another namespace's deployment", mixed.replace(/^ {2}name: (\w+)/gm, "$&\n  namespace: $1")],
])("only warns of a class that mixes architectures %s", async (_, content) => {
  const { code, stderr } = await run("validate", saved(content));
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^warning: .*mixes architectures.*no deployment/)]);
});

it.each([
  ["m5.large, g4dn.xlarge, g5.xlarge, g4ad.xlarge, c7i-flex.large, inf2.xlarge, gr6.4xlarge, u-6tb1.metal", "x86_64"],
  ["a1.large, t4g.small, g5g.xlarge, im4gn.large, is4gen.large, x2gd.large, c7gn.large, hpc7g.4xlarge", "arm64"],
  ["zz9.large, q7g.large, m9q.large, mac2.metal", undefined],
])("takes %s for %s, and raises no alarm beside an unknown type", async (types, architecture) => {
  expect(new Set(types.split(", ").map(architectureOf))).toEqual(new Set([architecture]));
  expect(await run("validate", saved(typed(workers, `${types}, w1.large`)))).toMatchObject({ code: 0, stderr: "" });
});
