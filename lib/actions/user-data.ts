import { parse } from "yaml";
import * as z from "zod";
import { kubernetesNameOf } from "../api/cluster.ts";
import type { Bootstrap, ClassSnapshot } from "../api/machine-class.ts";
import {
  type ClusterFacts,
  needsClusterFacts,
  pemOf,
  renderUserData,
  type UserDataRequest,
} from "../bootstrap/index.ts";
import { NotInstalledError } from "../kube/errors.ts";
import { ConfigMaps, type Secret, Secrets, ServiceCIDRs } from "../kube/kinds.ts";
import { ClassProblem } from "../model/class/problem.ts";
import type { Step } from "../runtime/step.ts";
import { cloudOf } from "./driver.ts";
import { parseProviderSpec } from "./resolve-class.ts";

export const USER_DATA_KEY = "userData";
const SECRET_FIELD = "bootstrap.userDataSecretRef";

export const encode = (text: string): Record<string, string> => ({
  [USER_DATA_KEY]: Buffer.from(text).toString("base64"),
});

export function textOf(secret: Secret, key?: string): string {
  const { name } = secret.metadata;
  const entries = Object.entries(secret.data ?? {});
  const [, value] =
    entries.find(([each]) => each === (key ?? USER_DATA_KEY)) ?? (key || entries.length > 1 ? [] : (entries[0] ?? []));
  if (value === undefined) {
    const keys = entries.map(([each]) => each).join(", ") || "none";
    throw new ClassProblem(
      "InvalidBootstrap",
      SECRET_FIELD,
      `Secret ${name} has no key ${key ?? USER_DATA_KEY} (it has: ${keys})`,
    );
  }
  const bytes = Buffer.from(value, "base64");
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new ClassProblem(
      "InvalidBootstrap",
      SECRET_FIELD,
      `Secret ${name} holds binary data, and user data must be text`,
    );
  }
}

export async function readSecret(step: Step, name: string): Promise<Secret> {
  const secret = await step.control.get(Secrets, name);
  if (!secret) throw new ClassProblem("SecretNotFound", SECRET_FIELD, `there is no Secret ${name}`);
  return secret;
}

/** The user's own part of a snapshot's user data. Only an inline class reads the user's Secret itself. */
export async function userTextOf(
  step: Step,
  { bootstrap, userDataSecret }: ClassSnapshot,
): Promise<string | undefined> {
  if (userDataSecret) return textOf(await readSecret(step, userDataSecret));
  const reference = bootstrap?.userDataSecretRef;
  return reference ? textOf(await readSecret(step, reference.name), reference.key) : bootstrap?.userData;
}

/** The whole user data, within the driver's limit. */
export async function render(
  step: Step,
  request: Omit<UserDataRequest, "cluster" | "providerIDCommand" | "stripesLocalDisks"> & { providerSpec: unknown },
): Promise<string> {
  const { driver } = cloudOf(step);
  const { providerIDCommand, maxUserDataBytes = Number.POSITIVE_INFINITY } = driver;
  const { bootstrap, providerSpec } = request;
  const stripesLocalDisks = driver.stripesLocalDisks?.(parseProviderSpec(driver, providerSpec));
  const cluster = needsClusterFacts(bootstrap) ? await clusterFacts(step, bootstrap) : undefined;
  const userData = renderUserData({ ...request, cluster, providerIDCommand, stripesLocalDisks });
  const size = Buffer.byteLength(userData);
  if (size <= maxUserDataBytes) return userData;
  const field = bootstrap.userDataSecretRef ? SECRET_FIELD : "bootstrap.userData";
  throw new ClassProblem(
    "UserDataTooLarge",
    field,
    `the user data is too large: ${size} bytes, and the limit is ${maxUserDataBytes} bytes (${maxUserDataBytes / 1024} KB)`,
  );
}

/** From the class, else from EKS, else from the cluster's own `cluster-info`, else from Drover's kubeconfig. */
async function clusterFacts(step: Step, { type, cluster: given = {} }: Bootstrap): Promise<ClusterFacts> {
  const access = await step.host.connect(step.cluster);
  const isComplete = step.cluster.access.eks || (given.endpoint && given.certificateAuthority);
  const published = isComplete ? undefined : await clusterInfo(step);
  const serviceCIDR = given.serviceCIDR ?? access.serviceCIDR;
  return {
    name: kubernetesNameOf(step.cluster),
    endpoint: given.endpoint ?? published?.endpoint ?? access.endpoint,
    ca: given.certificateAuthority ? pemOf(given.certificateAuthority) : (published?.ca ?? access.ca ?? ""),
    serviceCIDR: serviceCIDR ?? (type === "Kubeadm" ? undefined : await firstServiceCIDR(step)),
    // The loop is opt-in, so only its own name selects it. It passes over the Nodes of a driver without `nodes`.
    initializesNodes: step.cluster.loops.includes("cloud-node") && cloudOf(step).driver.nodes !== undefined,
  };
}

const publishedKubeconfig = z.object({
  clusters: z.array(z.object({ cluster: z.object({ server: z.string(), "certificate-authority-data": z.base64() }) })),
});

async function clusterInfo(step: Step): Promise<{ endpoint: string; ca: string } | undefined> {
  const text = (await step.workload.in("kube-public").get(ConfigMaps, "cluster-info"))?.data?.kubeconfig;
  const cluster = publishedKubeconfig.safeParse(parse(text ?? "", { logLevel: "silent" })).data?.clusters[0]?.cluster;
  return (
    cluster && { endpoint: cluster.server, ca: Buffer.from(cluster["certificate-authority-data"], "base64").toString() }
  );
}

async function firstServiceCIDR(step: Step): Promise<string | undefined> {
  try {
    return (await step.workload.get(ServiceCIDRs, "kubernetes"))?.spec.cidrs[0];
  } catch (error) {
    // Kubernetes before 1.33 has no such kind.
    if (error instanceof NotInstalledError) return undefined;
    throw error;
  }
}
