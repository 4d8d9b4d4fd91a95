import { readFileSync } from "node:fs";
import fengari from "fengari";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { NEVER_PRUNE } from "../../../lib/api/crd.ts";
import { manifestsFor } from "../../../lib/cli/manifests.ts";
import { referencePage } from "../../../lib/cli/reference/page.ts";
import { KINDS } from "../../../lib/cli/resources/schemas.ts";

it("ships the reference of today's fields (`npm run schema` writes it), each with its meaning", () => {
  const page = referencePage();
  // A formatter may have aligned its tables.
  const unpadded = (text) => text.replace(/ +/g, " ").replace(/-{3,}/g, "---").replaceAll(" --- ", "---");
  expect(unpadded(readFileSync("docs/reference.md", "utf8"))).toBe(unpadded(page));
  expect(page.split("\n").filter((line) => line.endsWith("|  |"))).toEqual([]);
  expect(page).toContain("| `spec.strategy.rollingUpdate.maxSurge` | integer or percentage | `1` |");
});

it("marks the namespace and every CRD against pruning, and has a kind for each CRD", () => {
  const precious = manifestsFor().filter(({ kind }) => kind === "Namespace" || kind === "CustomResourceDefinition");
  expect(precious).toMatchObject(Array(KINDS.length + 1).fill({ metadata: { annotations: NEVER_PRUNE } }));
});

const { data: scripts } = parse(readFileSync("examples/argocd-health.yaml", "utf8"));

function asLua(value) {
  if (typeof value !== "object") return JSON.stringify(value);
  const fields = Array.isArray(value)
    ? value.map(asLua)
    : Object.entries(value).map(([key, item]) => `[${asLua(key)}] = ${asLua(item)}`);
  return `{${fields.join(", ")}}`;
}

/** With the base library alone: Argo CD withholds `string` and the like by default. */
function healthOf(kind, object) {
  const { lua, lauxlib, lualib, to_luastring } = fengari;
  const state = lauxlib.luaL_newstate();
  lualib.luaopen_base(state);
  const script = scripts[`resource.customizations.health.drover.io_${kind}`];
  const program = `obj = ${asLua(object)}\nlocal health = (function()\n${script}\nend)()\nreturn health.status .. ": " .. health.message`;
  lauxlib.luaL_dostring(state, to_luastring(program));
  return lua.lua_tojsstring(state, -1);
}

const seen = (conditions, more = {}) => ({
  status: {
    observedGeneration: 2,
    conditions: Object.entries(conditions).map(([type, holds]) => ({
      type,
      status: holds ? "True" : "False",
      message: type,
    })),
    ...more,
  },
});

it.each([
  ["MachineClass", {}, "Progressing: Waiting for Drover"],
  ["MachineClass", seen({ Ready: true, Stalled: false }), "Healthy: Ready"],
  ["MachineClass", seen({ Ready: false, Stalled: true }), "Degraded: Stalled"],
  ["MachineDeployment", seen({ Stalled: true }, { observedGeneration: 1 }), "Progressing: Waiting for Drover"],
  ["MachineDeployment", seen({ Ready: true, RolloutHeld: true }), "Suspended: RolloutHeld"],
  [
    "MachineDeployment",
    seen({ Ready: true }, { upgrade: { state: "InProgress", message: "1 of 3" } }),
    "Progressing: 1 of 3",
  ],
  ["MachineDeployment", { metadata: { generation: 2, annotations: { "drover.io/paused": "" } } }, "Suspended"],
  ["MachineSet", seen({ Ready: false }), "Progressing: Ready"],
  ["Machine", seen({ Ready: false }, { phase: "Failed" }), "Degraded: Ready"],
  ["ControlPlaneMachineSet", seen({ Ready: true, Degraded: true }), "Degraded: Degraded"],
  ["ControlPlaneMachineSet", { ...seen({ Ready: false }), spec: { state: "Inactive" } }, "Suspended"],
  ["DisruptionPolicy", seen({ Ready: true }), "Healthy: Ready"],
  ["DisruptionPolicy", seen({ Ready: false, Stalled: true }), "Degraded: Stalled"],
])("tells Argo CD the health of a %s (%#)", (kind, object, expected) => {
  expect(healthOf(kind, { metadata: { generation: 2 }, spec: {}, ...object })).toMatch(new RegExp(`^${expected}`));
});
