import { partitionOf } from "../hosting/settings.ts";
import { loopProblems } from "../loops/selection.ts";
import type { Installation, RegisteredCluster } from "./installation.ts";
import { LIMITS } from "./limits.ts";
import { assumedRoles, assumeGrants } from "./policies/roles.ts";
import { MANAGED_POLICIES_PER_ROLE, packPolicies } from "./policies/statement.ts";
import { closest, type Path, type Problem } from "./problems.ts";
import { registryValueOf } from "./registry-value.ts";

/** A provider's name is also that of its queue and its function. */
const RESERVED = ["core", "relay", "tick", "timer", "timers", "warnings", "changes", "dead", "aws-events"];

const problem = (path: Path, message: string, remedy: string): Problem => ({ path, message, remedy });

/** The index of each item whose key an earlier item has, with that earlier item. */
function repeats<Item>(items: Item[], keyOf: (item: Item) => string | undefined): [number, Item][] {
  const first = new Map<string, Item>();
  return items.flatMap((item, index): [number, Item][] => {
    const key = keyOf(item);
    if (key === undefined) return [];
    const earlier = first.get(key);
    if (earlier) return [[index, earlier]];
    first.set(key, item);
    return [];
  });
}

function* accessProblems({ entry, nodeRoles }: RegisteredCluster): Iterable<Problem> {
  const { eks, kubeconfigSecret } = entry.access;
  if (eks && kubeconfigSecret) yield problem(["access"], "has both eks and kubeconfigSecret", "keep one");
  if (!eks && !kubeconfigSecret) {
    yield problem(["access"], "has neither eks nor kubeconfigSecret", "add one, as in eks: { name: my-cluster }");
  }
  for (const field of ["endpoint", "proxyUrl"] as const) {
    const url = entry.access[field];
    if (url && !URL.canParse(url)) yield problem(["access", field], "is not a URL", "check its host and port");
  }
  for (const [i, { arn, accessEntry }] of nodeRoles.entries()) {
    if (arn.split(":")[4] !== entry.account) {
      yield problem(["nodeRoles", i], "is in another account than the cluster", `use a role of ${entry.account}`);
    }
    if (accessEntry && !eks) {
      yield problem(["nodeRoles", i, "accessEntry"], "only EKS has access entries", "remove it, or use access.eks");
    }
  }
  for (const [i] of repeats(nodeRoles, ({ arn }) => arn))
    yield problem(["nodeRoles", i], "is listed twice", "keep one");
}

function* entryProblems({ entry }: RegisteredCluster, installation: Installation): Iterable<Problem> {
  if (partitionOf(entry.region) !== partitionOf(installation.region)) {
    yield problem(
      ["region"],
      `cannot be reached from ${installation.region}`,
      "give its partition its own installation",
    );
  }
  for (const [i, { name }] of entry.providers.entries()) {
    if (RESERVED.includes(name)) yield problem(["providers", i], `Drover uses the name ${name}`, "choose another");
  }
  for (const [i] of repeats(entry.providers, ({ name }) => name)) {
    yield problem(["providers", i], "is listed twice", "keep one");
  }
  if (entry.loops.length === 0) yield problem(["loops"], "is empty", 'write "*", or set paused: true to run none');
  for (const message of loopProblems(entry.loops)) yield problem(["loops"], message, "correct it, or remove it");
  const bytes = Buffer.byteLength(registryValueOf(entry));
  if (bytes > LIMITS.registryEntryBytes) {
    const message = `makes a registry entry of ${bytes} bytes, past the limit of ${LIMITS.registryEntryBytes}`;
    yield problem(["providers"], message, "move a large config into the provider's secret");
  }
}

function* hubProblems({ entry }: RegisteredCluster, { clusters }: Installation): Iterable<Problem> {
  if (entry.control === undefined) return;
  const others = clusters.map((other) => other.entry).filter((other) => other !== entry);
  const hub = others.find(({ name }) => name === entry.control);
  if (entry.control === entry.name) yield problem(["control"], "names the cluster itself", "remove it");
  else if (!hub) {
    const meant = closest(
      entry.control,
      others.map(({ name }) => name),
    );
    const remedy = meant ? `did you mean "${meant}"?` : "add the hub to clusters";
    yield problem(["control"], `no cluster is named ${entry.control}`, remedy);
  } else if (hub.control !== undefined) {
    yield problem(["control"], `${hub.name} has a hub itself`, "name a cluster that holds its own resources");
  }
}

function* clashes({ clusters }: Installation): Iterable<Problem> {
  const entries = clusters.map(({ entry }) => entry);
  const twins = repeats(entries, ({ name }) => name);
  for (const [i, { name }] of twins) yield problem(["clusters", i, "name"], `${name} is listed twice`, "rename one");
  if (twins.length > 0) return;

  for (const [i, other] of repeats(entries, (e) => e.access.eks && `${e.account} ${e.region} ${e.access.eks.name}`)) {
    yield problem(["clusters", i, "access"], `is the same EKS cluster as ${other.name}`, "list each cluster once");
  }
  for (const [i, other] of repeats(entries, (e) => `${e.control ?? e.name} ${e.namespace}`)) {
    const message = `${other.name} keeps its resources in the namespace ${other.namespace} of the same cluster`;
    yield problem(["clusters", i, "namespace"], message, "give each cluster on a hub a namespace of its own");
  }
}

function* sizeProblems({ clusters, members, providers }: Installation): Iterable<Problem> {
  const accessEntries = ({ entry, nodeRoles }: RegisteredCluster): number =>
    entry.access.eks ? 1 + nodeRoles.filter(({ accessEntry }) => accessEntry).length : 0;
  const sizes: [string, number, number][] = [
    ["accounts", new Set(clusters.map(({ entry }) => entry.account)).size, LIMITS.accounts],
    ["pairs of an account and a region", members.length, LIMITS.places],
    ["providers besides aws", providers.length - 1, LIMITS.extraProviders],
    ...members.map(({ account, region, clusters }): [string, number, number] => [
      `EKS access entries in ${account} ${region}`,
      clusters.reduce((sum, cluster) => sum + accessEntries(cluster), 0),
      LIMITS.accessEntriesPerPlace,
    ]),
  ];
  for (const [what, size, limit] of sizes) {
    if (size > limit) yield problem(["clusters"], `has ${size} ${what}, past the limit of ${limit}`, SPLIT);
  }
}

/** Each cluster's own resources are spelt out in its roles' policies, and IAM limits how much a role may have. */
function* policyProblems(installation: Installation): Iterable<Problem> {
  const roles = [
    ...installation.members.flatMap((member) =>
      assumedRoles(installation, member).map(({ purpose, growing }) => ({
        name: `the ${purpose} role in ${member.account} ${member.region}`,
        growing,
      })),
    ),
    ...[...assumeGrants(installation)].map(([name, growing]) => ({
      name: `the role of the function ${name}`,
      growing,
    })),
  ];
  for (const { name, growing } of roles) {
    const count = packPolicies(growing).length;
    if (count <= MANAGED_POLICIES_PER_ROLE) continue;
    const message = `${name} would need ${count} policies, past IAM's limit of ${MANAGED_POLICIES_PER_ROLE}`;
    yield problem(["clusters"], message, `let clusters share their nodeRoles, or ${SPLIT}`);
  }
}

export const SPLIT = "move some clusters to a second installation, with another name";

function* installationProblems({ alarmTopic, permissionsBoundary, members, ...home }: Installation): Iterable<Problem> {
  if (alarmTopic && alarmTopic.split(":")[3] !== home.region) {
    yield problem(["alarmTopic"], "an alarm cannot notify another region", `use a topic in ${home.region}`);
  }
  const owner = permissionsBoundary?.split(":")[4];
  if (owner && owner !== "aws" && [home, ...members].some(({ account }) => account !== owner)) {
    const remedy = "write only its name, and create a policy of that name in each account";
    yield problem(["permissionsBoundary"], `a policy of ${owner} cannot bound roles in other accounts`, remedy);
  }
}

/** What the schema cannot say: how fields and clusters must agree with one another. */
export function ruleProblems(installation: Installation): Problem[] {
  const perCluster = installation.clusters.flatMap((cluster, i) =>
    [...accessProblems(cluster), ...entryProblems(cluster, installation), ...hubProblems(cluster, installation)].map(
      (found) => ({ ...found, path: ["clusters", i, ...found.path] }),
    ),
  );
  return [
    ...installationProblems(installation),
    ...sizeProblems(installation),
    ...policyProblems(installation),
    ...perCluster,
    ...clashes(installation),
  ];
}
