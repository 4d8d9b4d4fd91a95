import { expect, test } from "vitest";
import { machineDeployment as deploymentSchema } from "../../../lib/api/machine-deployment.ts";
import {
  disruptionPolicy,
  machine,
  machineClass,
  machineDeployment,
  machinePool,
} from "../../../sandbox/simulation/manifests.ts";

const ROOT = "/apis/drover.io/v1/namespaces/drover";
const PLURALS = {
  DisruptionPolicy: "disruptionpolicies",
  Machine: "machines",
  MachineClass: "machineclasses",
  MachineDeployment: "machinedeployments",
  MachinePool: "machinepools",
};
const inTemplate = (spec) => machineDeployment({ template: { spec } });
const inBudget = (fields) => disruptionPolicy({ budgets: [{ machines: 1, ...fields }] });

/** What the CRDs make a real API server do. `admin()` is a transport to one that has them. */
export function schemaRules(admin) {
  async function send(method, path, body) {
    const contentType = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const response = await admin().request({
      method,
      path: `${ROOT}/${path}`,
      contentType,
      body: JSON.stringify(body),
    });
    return JSON.parse(response.body);
  }
  const tryOut = (manifest) => send("POST", `${PLURALS[manifest.kind]}?dryRun=All&fieldValidation=Strict`, manifest);

  test("it fills in the same defaults as Drover's own schemas", async () => {
    const stored = await tryOut(machineDeployment());
    expect(stored.spec.strategy).toEqual({ type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } });
    expect(stored.spec).toEqual(deploymentSchema.shape.spec.parse(machineDeployment().spec));
  });

  test("it takes a DisruptionPolicy with no spec, and one with as many budgets as it may have", async () => {
    expect((await tryOut({ ...disruptionPolicy(), spec: undefined })).spec).toEqual({ podSurge: "Auto" });
    const budgets = Array(32).fill({ machines: "100%", during: [{ schedule: "@daily", duration: "1h" }] });
    expect((await tryOut(disruptionPolicy({ budgets }))).spec.budgets[31].during[0].timeZone).toBe("UTC");
  });

  test("it takes a pool's amounts as whole numbers, fractions and quantities", async () => {
    const amounts = {
      limits: { cpu: 100, memory: "1.5Ti", hourlyCost: 5.5, "nvidia.com/gpu": "4" },
      headroom: [{ cpu: 0.5, memory: "1Gi", count: 2 }],
    };
    expect((await tryOut(machinePool(amounts))).spec).toMatchObject(amounts);
  });

  test.for([
    ...["lots", -1, true, [], [1], {}, { a: 1 }].map((cpu) => ["limits.cpu", machinePool({ limits: { cpu } })]),
    ["need values", machinePool({ requirements: [{ key: "a", operator: "In" }] })],
    ["one whole number", machinePool({ requirements: [{ key: "a", operator: "Gt", values: ["4.5"] }] })],
    ["selector must match", machineDeployment({ selector: { matchLabels: { pool: "other" } } })],
    ["selector must not be empty", machineDeployment({ selector: { matchLabels: null } })],
    ["cannot both be 0", machineDeployment({ strategy: { rollingUpdate: { maxSurge: "0%" } } })],
    ["maxSurge", machineDeployment({ strategy: { rollingUpdate: { maxSurge: "ten" } } })],
    ["replicas", machineDeployment({ replicas: -1 })],
    ["less than or equal to 5000", machineDeployment({ replicas: 5001 })],
    ["63", machineDeployment({ selector: { matchLabels: { pool: "a" } } }, "a".repeat(64))],
    ["unknown field", machineDeployment({ replicass: 1 })],
    ["schedule", machineDeployment({ maintenanceWindows: [{ schedule: "nightly", duration: "1h" }] })],
    ["drainTimeout", inTemplate({ drainTimeout: "2 hours" })],
    ["holdTimeout", inTemplate({ holdTimeout: "1d" })],
    ["labels", inTemplate({ nodeTemplate: { labels: { "no spaces": "a" } } })],
    ["effect", inTemplate({ nodeTemplate: { taints: [{ key: "a", effect: "Never" }] } })],
    ["exactly one of classRef and class", machine({ classRef: null })],
    ["exactly one of classRef and class", machine({ class: machineClass().spec })],
    ["userData", machineClass({ bootstrap: { type: "Custom" } })],
    ["exactly one of script and document", machineClass({ upgrade: {} })],
    ["the name must be cluster", { ...disruptionPolicy(), metadata: { name: "default" } }],
    ["a percentage from 0% to 100%", inBudget({ machines: "10" })],
    ["a percentage from 0% to 100%", inBudget({ machines: "150%" })],
    ["not negative", inBudget({ machines: -1 })],
    ["machines: Required", inBudget({ machines: undefined })],
    ['Unsupported value: "Drifted"', inBudget({ reasons: ["Drifted"] })],
    ["during[0].schedule", inBudget({ during: [{ schedule: "9:00", duration: "8h" }] })],
    ["zones", inBudget({ zones: 0 })],
  ])("it refuses bad input, naming %s", async ([cause, manifest]) => {
    const { code, message } = await tryOut(manifest);
    expect(code).toBeOneOf([400, 422]);
    expect(message).toContain(cause);
  });

  test("it keeps an unknown field of providerSpec, for the driver to name", async () => {
    expect((await tryOut(machineClass({ providerSpec: { imge: "a" } }))).spec.providerSpec.imge).toBe("a");
  });

  test("it scales a deployment through /scale, to 0 too, and keeps its selector", async () => {
    await send("POST", "machinedeployments", machineDeployment({}, "scaled"));
    await send("PATCH", "machinedeployments/scaled/scale", { spec: { replicas: 0 } });
    expect((await send("GET", "machinedeployments/scaled")).spec.replicas).toBe(0);
    const labels = { more: "a" };
    const patch = { spec: { selector: { matchLabels: labels }, template: { metadata: { labels } } } };
    expect((await send("PATCH", "machinedeployments/scaled", patch)).message).toContain("selector is immutable");
  });
}
