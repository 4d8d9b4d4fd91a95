import { parse, stringify, TomlError } from "smol-toml";
import * as z from "zod";
import type { Taint } from "../api/common.ts";
import { checked } from "./documents.ts";
import { BootstrapError, base64, type Ingredients, type UserText } from "./input.ts";

const kubernetes = z.looseObject({
  "node-labels": z.looseObject({}).optional(),
  "node-taints": z.looseObject({}).optional(),
});
const document = z.looseObject({ settings: z.looseObject({ kubernetes: kubernetes.prefault({}) }).prefault({}) });

/** Integers are kept apart from floats, so that `1.0` and a 64-bit number are written back as they came. */
function parseToml({ text, field }: UserText): unknown {
  try {
    return parse(text, { integersAsBigInt: true });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new BootstrapError(field, `is not valid TOML at line ${error.line}, column ${error.column}`);
  }
}

/** Bottlerocket lists `value:Effect` under each key. A key of the template replaces the user's. */
function taintTable(taints: Taint[]): Record<string, string[]> {
  const entriesOf = (key: string): string[] =>
    taints.filter((taint) => taint.key === key).map(({ value = "", effect }) => `${value}:${effect}`);
  return Object.fromEntries(taints.map(({ key }) => [key, entriesOf(key)]));
}

/** The tenth address of the range, by convention. Left alone, Bottlerocket guesses it for a cluster outside EKS. */
function dnsAddressIn(serviceCIDR: string | undefined): string | undefined {
  const [, network, host] = /^(\d+\.\d+\.\d+)\.(\d+)\//.exec(serviceCIDR ?? "") ?? [];
  return network && `${network}.${Number(host) + 10}`;
}

export function renderBottlerocket({ user, cluster, node }: Ingredients): string {
  const users = checked(document, parseToml(user), user.field, "Bottlerocket's settings");
  const theirs = users.settings.kubernetes;
  const merged = {
    "cluster-dns-ip": dnsAddressIn(cluster.serviceCIDR),
    ...theirs,
    "cluster-name": cluster.name,
    "api-server": cluster.endpoint,
    "cluster-certificate": base64(cluster.ca),
    "node-labels": { ...theirs["node-labels"], ...node.labels },
    "node-taints": { ...theirs["node-taints"], ...taintTable(node.taints) },
  };
  return stringify({ ...users, settings: { ...users.settings, kubernetes: merged } }, { numbersAsFloat: true });
}
