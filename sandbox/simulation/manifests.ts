import { API_VERSION } from "../../lib/api/names.ts";
import { images } from "../aws/index.ts";
import { type Fields, merged } from "../kube/objects.ts";

const discovered = [{ type: "Filters", filters: [{ name: "tag:drover.io/discovery", values: ["nodes"] }] }];

/** The class of examples/workers.yaml, with `spec` merged into its spec. */
export function machineClass(spec: Fields = {}, name = "general"): Fields {
  const providerSpec = {
    image: images.first,
    instanceTypes: ["m6i.large", "m5.large"],
    capacityType: "SpotWithFallback",
    instanceProfile: "nodes",
    subnets: discovered,
    securityGroups: discovered,
  };
  const defaults = { provider: "aws", providerSpec, bootstrap: { type: "AL2023" } };
  return { apiVersion: API_VERSION, kind: "MachineClass", metadata: { name }, spec: merged(defaults, spec) };
}

/** The deployment of examples/workers.yaml, with `spec` merged into its spec. */
export function machineDeployment(spec: Fields = {}, name = "workers"): Fields {
  const labels = { pool: name };
  const template = { metadata: { labels }, spec: { classRef: { name: "general" }, nodeTemplate: { labels } } };
  const defaults = { replicas: 3, selector: { matchLabels: labels }, template };
  return { apiVersion: API_VERSION, kind: "MachineDeployment", metadata: { name }, spec: merged(defaults, spec) };
}

/** A pool of the class `general`, with no requirements or limits, and with `spec` merged into its spec. */
export function machinePool(spec: Fields = {}, name = "general"): Fields {
  const template = { spec: { classRef: { name: "general" }, nodeTemplate: { labels: { pool: name } } } };
  return { apiVersion: API_VERSION, kind: "MachinePool", metadata: { name }, spec: merged({ template }, spec) };
}

/** A set that no deployment owns. */
export const machineSet = (spec: Fields = {}, name = "workers"): Fields => ({
  ...machineDeployment(spec, name),
  kind: "MachineSet",
});

/** A Machine that no set owns. */
export function machine(spec: Fields = {}, name = "single"): Fields {
  const defaults = { classRef: { name: "general" } };
  return { apiVersion: API_VERSION, kind: "Machine", metadata: { name }, spec: merged(defaults, spec) };
}

export function secret(name: string, stringData: Record<string, string>): Fields {
  return { apiVersion: "v1", kind: "Secret", metadata: { name }, stringData };
}

export function disruptionPolicy(spec: Fields = {}): Fields {
  return { apiVersion: API_VERSION, kind: "DisruptionPolicy", metadata: { name: "cluster" }, spec };
}
