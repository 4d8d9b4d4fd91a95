import { expect, it } from "vitest";
import { machineClass, machineDeployment, machinePool } from "../../../sandbox/simulation/manifests.ts";
import { run, saved } from "./support.ts";

const validate = (...objects) => run("validate", saved(objects.map((each) => JSON.stringify(each)).join("\n---\n")));
const classWith = (providerSpec, type = "AL2023") => machineClass({ providerSpec, bootstrap: { type } });
const alias = "alias:al2023@latest";

it.each([
  ["no instance types, alone", [classWith({ instanceTypes: null })]],
  ["no instance types, for a pool", [classWith({ instanceTypes: null }), machinePool()]],
  [
    "an alias and two architectures",
    [classWith({ image: alias, instanceTypes: ["m5.large", "m7g.large"] }), machineDeployment()],
  ],
])("accepts a class with %s", async (_, objects) => {
  expect(await validate(...objects)).toMatchObject({ code: 0, stderr: "" });
});

it.each([
  [
    /instanceTypes: is missing, so the MachineDeployment workers cannot/,
    [classWith({ instanceTypes: null }), machinePool(), machineDeployment()],
  ],
  [/image: alias:al2023@latest needs the bootstrap type AL2023/, [classWith({ image: alias }, "Bottlerocket")]],
  [
    /instanceStore: needs the bootstrap type AL2023 or Bottlerocket/,
    [classWith({ instanceStore: "RAID0" }, "Kubeadm")],
  ],
])("refuses with %s", async (message, objects) => {
  expect(await validate(...objects)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});
