import { parse, stringify, TomlError } from "smol-toml";
import * as z from "zod";
import type { Taint } from "../api/common.ts";
import { checked } from "./documents.ts";
import { BootstrapError, base64, type Ingredients, type UserText } from "./input.ts";
import { TOKEN_PLACEHOLDER } from "./token.ts";

const kubernetes = z.looseObject({
  "authentication-mode": z.enum(["aws", "tls"]).optional(),
  "provider-id": z.never("each host finds its own; remove this").optional(),
  "node-labels": z.looseObject({}).optional(),
  "node-taints": z.looseObject({}).optional(),
});
const document = z.looseObject({
  settings: z
    .looseObject({ kubernetes: kubernetes.prefault({}), "bootstrap-commands": z.looseObject({}).optional() })
    .prefault({}),
});
type Settings = z.infer<typeof document>["settings"];

/** Commands run in the order of their names, so the user's find the disks ready. */
const LOCAL_DISKS = {
  "000-drover-local-disks": {
    commands: [
      ["apiclient", "ephemeral-storage", "init"],
      ["apiclient", "ephemeral-storage", "bind", "--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"],
    ],
    mode: "always",
    essential: true,
  },
};

interface Options {
  mayGuessDns?: boolean;
}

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

/** A cluster's DNS Service has the tenth address of the range, by convention. */
function tenthIPv4(serviceCIDR = ""): string | undefined {
  const [, network, host] = /^(\d+\.\d+\.\d+)\.(\d+)\//.exec(serviceCIDR) ?? [];
  return network && `${network}.${Number(host) + 10}`;
}

function tenthIPv6(serviceCIDR = ""): string | undefined {
  const [, compressed, padded] = /^(?:(.*::)|(.*:.*)0)\/\d+$/.exec(serviceCIDR) ?? [];
  const network = compressed ?? padded;
  return network && `${network}a`;
}

/** A kubelet that joins with a token is outside EKS, where Bottlerocket would have to guess the DNS address. */
function defaultsOutsideEks(settings: Settings, { user, cluster }: Ingredients, { mayGuessDns }: Options): object {
  const maySetTokenAtBoot = "bootstrap-containers" in settings || "bootstrap-commands" in settings;
  if (!settings.kubernetes["bootstrap-token"] && !maySetTokenAtBoot) {
    const remedy = `add bootstrap-token = "${TOKEN_PLACEHOLDER}"`;
    throw new BootstrapError(user.field, `has the authentication-mode "tls" and no token; ${remedy}`);
  }
  const dnsAddress = tenthIPv4(cluster.serviceCIDR) ?? tenthIPv6(cluster.serviceCIDR);
  if (!dnsAddress && !settings.kubernetes["cluster-dns-ip"] && !mayGuessDns) {
    const remedy = "set it, or cluster-dns-ip in the user data";
    throw new BootstrapError("bootstrap.cluster.serviceCIDR", `is needed for Bottlerocket outside EKS; ${remedy}`);
  }
  return { "cluster-dns-ip": dnsAddress };
}

export function renderBottlerocket(ingredients: Ingredients, options: Options): string {
  const { user, cluster, node } = ingredients;
  const users = checked(document, parseToml(user), user.field, "Bottlerocket's settings");
  const theirs = users.settings.kubernetes;
  const merged = {
    "cluster-dns-ip": tenthIPv4(cluster.serviceCIDR),
    ...(theirs["authentication-mode"] === "tls" && defaultsOutsideEks(users.settings, ingredients, options)),
    ...theirs,
    "cluster-name": cluster.name,
    "api-server": cluster.endpoint,
    "cluster-certificate": base64(cluster.ca),
    "node-labels": { ...theirs["node-labels"], ...node.labels },
    "node-taints": { ...theirs["node-taints"], ...taintTable(node.taints) },
  };
  const commands = ingredients.stripesLocalDisks && {
    "bootstrap-commands": { ...users.settings["bootstrap-commands"], ...LOCAL_DISKS },
  };
  return stringify(
    { ...users, settings: { ...users.settings, kubernetes: merged, ...commands } },
    { numbersAsFloat: true },
  );
}
