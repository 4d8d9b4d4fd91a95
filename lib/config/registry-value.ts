import type { Cluster } from "../api/cluster.ts";

/** Parameter Store refuses `{{…}}`, and CloudFormation would resolve it. JSON has `{{` and `${` only inside strings. */
export const registryValueOf = (entry: Cluster): string =>
  JSON.stringify(entry)
    .replace(/\{(?=\{)/g, "\\u007b")
    .replaceAll("${", "\\u0024{");
