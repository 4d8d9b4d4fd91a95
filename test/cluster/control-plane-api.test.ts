import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { manifestsFor } from "../../lib/cli/manifests.ts";
import { merged } from "../../sandbox/kube/objects.ts";
import { startBareControlPlane, tools } from "./support/index.ts";

const example = parseAllDocuments(readFileSync("examples/control-plane.yaml", "utf8")).at(-1).toJS();
const machines = (fields) => ({ spec: { template: { machines_v1_drover_io: fields } } });
const domain = (aws) => machines({ failureDomains: { aws: [aws] } });

describe.skipIf(!tools)("a ControlPlaneMachineSet, on the real API server", () => {
  let plane;
  beforeAll(async () => {
    plane = await startBareControlPlane({ objects: manifestsFor({}), controllers: false });
    await plane.apply(example);
    return plane.stop;
  });
  const inDefault = (change) => merged(merged(example, { metadata: { namespace: "default" } }), change);

  test("another namespace holds another, whose failure domains may be subnets", async () => {
    const change = domain({ subnet: { type: "ID", id: "subnet-1" } });
    await plane.apply(merged(inDefault(change), { metadata: { namespace: "kube-public" }, spec: { replicas: 5 } }));
    expect(await plane.list("controlplanemachinesets", "-A")).toHaveLength(2);
  });

  test.each([
    ["another name", { metadata: { name: "masters" } }, /the name must be cluster/],
    ["four replicas", { spec: { replicas: 4 } }, /supported values: "3", "5"/],
    ["no machineType", { spec: { template: { machineType: null } } }, /required field "machineType"/],
    ["no union member", machines(null), /required field "machines_v1_drover_io"/],
    ["a selector that misses the template", machines({ metadata: { labels: { role: "x" } } }), /selector must match/],
    ["a name in the template", machines({ metadata: { name: "x" } }), /unknown field/],
    ["an empty failure domain", domain({}), /set placement, subnet or both/],
    ["a subnet without its id", domain({ subnet: { type: "ID" } }), /that type names/],
    ["a zone beside failure domains", machines({ spec: { failureDomain: "a" } }), /not both/],
    ["an inline class", machines({ spec: { classRef: null, class: { providerSpec: {} } } }), /with classRef/],
  ])("%s is refused", (_, change, message) => expect(plane.apply(inDefault(change))).rejects.toThrow(message));

  test.each([
    ["replicas", { replicas: 5 }],
    ["selector", { selector: { matchExpressions: [{ key: "role", operator: "Exists" }] } }],
  ])("%s cannot change", (field, spec) =>
    expect(plane.patch("controlplanemachineset", "cluster", { spec })).rejects.toThrow(`${field} is immutable`),
  );
});
