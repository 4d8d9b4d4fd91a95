import { generateKeyPairSync, randomBytes } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { get } from "node:https";
import { join, resolve } from "node:path";
import { DEFAULT_NAMESPACE, RBAC_GROUP } from "../../lib/api/names.ts";
import { type Child, startChild } from "../child.ts";
import type { KubernetesTools } from "../tools/index.ts";
import {
  apiServerCommand,
  controllerManagerCommand,
  etcdCommand,
  FILES,
  KUBE_PROXY_SETTINGS,
  schedulerCommand,
} from "./commands.ts";
import { renderKubeconfig } from "./kubeconfig.ts";
import { applyObjects, type Kubectl, kubectlFor } from "./kubectl.ts";
import { awaitReady, onFreePort } from "./port.ts";

export interface ControlPlaneOptions {
  name: string;
  /** A folder that does not exist yet, for its data, keys and logs. */
  dir: string;
  tools: KubernetesTools;
  /** Applied before the controllers start: the garbage collector notices a later CRD only after up to 30 s. */
  objects?: object[];
  /** Whether the controller manager and the scheduler run. @default true */
  controllers?: boolean;
  /** Whether each Node is given a pod CIDR, which limits the cluster to 256 Nodes that have one. @default false */
  allocatesPodCIDRs?: boolean;
  /** A loopback URL that reviews the tokens which the API server does not know. */
  tokenWebhook?: string;
  signal?: AbortSignal;
}

export interface ControlPlane {
  name: string;
  server: string;
  /** PEM. */
  ca: string;
  adminToken: string;
  /** A user that has only what `drover manifests` grants. */
  droverToken: string;
  /** The path of an admin's kubeconfig, whose namespace is `drover`. */
  kubeconfig: string;
  kubectl: Kubectl;
  /** Resolves, with what happened, if one of its programs ends before `stop`. */
  failed: Promise<string>;
  stop(): Promise<void>;
}

/** Starts a real etcd, API server, controller manager and scheduler. If that fails, none of them is left running. */
export async function startControlPlane(options: ControlPlaneOptions): Promise<ControlPlane> {
  const { name, tools, signal, allocatesPodCIDRs = false } = options;
  const dir = resolve(options.dir);
  const { adminToken, droverToken } = await writeCredentials(dir, options.tokenWebhook);

  const children = new Map<string, Child>();
  const start = (program: string, command: string[]): Child => {
    // etcd takes any ETCD_ variable for a flag, and Go takes proxies from the environment.
    const { PATH, GOGC } = process.env;
    const env = { PATH, GOGC, ...(process.arch === "arm64" && { ETCD_UNSUPPORTED_ARCH: "arm64" }) };
    const child = startChild(command, { cwd: dir, log: join(dir, `${program}.log`), env });
    children.set(program, child);
    return child;
  };
  let stopping = false;
  const stop = async (): Promise<void> => {
    stopping = true;
    await Promise.all([...children.values()].map((child) => child.stop()));
  };

  try {
    const etcd = start("etcd", etcdCommand(tools));
    // Each probe checks the server's certificate, so another process on the same port is never taken for ours.
    const answers = async (url: string): Promise<boolean> => isOk(url, await readCa(dir), adminToken);
    const server = await onFreePort(async (port) => {
      const url = `https://127.0.0.1:${port}`;
      const apiServer = start("kube-apiserver", apiServerCommand(tools, port, options.tokenWebhook !== undefined));
      await awaitReady(`The API server of ${name}`, [apiServer, etcd], () => answers(`${url}/readyz`), signal);
      return url;
    });

    const ca = await readCa(dir);
    const kubeconfig = join(dir, FILES.kubeconfig);
    const admin = renderKubeconfig({ name, server, ca, token: adminToken, namespace: DEFAULT_NAMESPACE });
    await writeFile(kubeconfig, admin, { mode: 0o600 });
    await writeFile(join(dir, FILES.ca), ca);
    const kubectl = kubectlFor(tools.kubectl, kubeconfig);
    await applyObjects(kubectl, [...(options.objects ?? []), ...(allocatesPodCIDRs ? [KUBE_PROXY_SETTINGS] : [])]);

    if (options.controllers ?? true) {
      const manager = start("kube-controller-manager", controllerManagerCommand(tools, allocatesPodCIDRs));
      const scheduler = start("kube-scheduler", schedulerCommand(tools));
      // No pod is admitted until its namespace has a service account.
      const account = `${server}/api/v1/namespaces/default/serviceaccounts/default`;
      await awaitReady(`The controllers of ${name}`, [manager, scheduler], () => answers(account), signal);
    }

    const failed = new Promise<string>((report) => {
      for (const [program, child] of children) {
        child.exited.then(() => stopping || report(`${program} of ${name} ended:\n${child.tail()}`));
      }
    });
    return { name, server, ca, adminToken, droverToken, kubeconfig, kubectl, failed, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function writeCredentials(dir: string, webhook?: string): Promise<{ adminToken: string; droverToken: string }> {
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const write = (file: string, text: string | Buffer): Promise<void> =>
    writeFile(join(dir, file), text, { mode: 0o600 });

  const adminToken = randomBytes(24).toString("hex");
  const droverToken = randomBytes(24).toString("hex");
  await write(FILES.tokens, `${adminToken},admin,admin,system:masters\n${droverToken},drover,drover,${RBAC_GROUP}\n`);
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  await write(FILES.signingKey, privateKey.export({ type: "sec1", format: "pem" }));
  if (webhook) await write(FILES.webhook, renderKubeconfig({ name: "webhook", server: webhook }));
  return { adminToken, droverToken };
}

async function readCa(dir: string): Promise<string> {
  const chain = await readFile(join(dir, FILES.certificates), "utf8");
  return chain.slice(chain.lastIndexOf("-----BEGIN CERTIFICATE-----"));
}

function isOk(url: string, ca: string, token: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const options = { ca, agent: false, headers: { authorization: `Bearer ${token}` }, timeout: 5000 };
    const request = get(url, options, (response) => resolve(response.resume().statusCode === 200));
    request.on("error", reject).on("timeout", () => request.destroy());
  });
}
