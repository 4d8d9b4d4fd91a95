import type { KubernetesTools } from "../tools/index.ts";

// Every path here is relative to the control plane's folder, where its programs run.

export const SERVICE_CIDR = "10.100.0.0/16";
const POD_CIDR = "10.244.0.0/16";

/** Where an installer would have recorded the pod network. No kube-proxy runs. */
export const KUBE_PROXY_SETTINGS = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "kube-proxy", namespace: "kube-system" },
  data: { "config.conf": `clusterCIDR: ${POD_CIDR}\n` },
};

// etcd has no authentication, so it listens on sockets in the private folder. It wants their names to look like
// host:port.
const ETCD_CLIENTS = "unix://etcd-clients:0";
const ETCD_PEERS = "unix://etcd-peers:0";

export const FILES = {
  tokens: "tokens.csv",
  signingKey: "service-accounts.key",
  webhook: "token-webhook.yaml",
  kubeconfig: "kubeconfig",
  /** The API server makes it: its own certificate, and then the CA's. */
  certificates: "pki/apiserver.crt",
  ca: "pki/ca.crt",
};

export function etcdCommand(tools: KubernetesTools): string[] {
  return [
    tools.etcd,
    "--data-dir=etcd",
    `--listen-client-urls=${ETCD_CLIENTS}`,
    `--advertise-client-urls=${ETCD_CLIENTS}`,
    `--listen-peer-urls=${ETCD_PEERS}`,
    `--initial-advertise-peer-urls=${ETCD_PEERS}`,
    `--initial-cluster=default=${ETCD_PEERS}`,
    "--heartbeat-interval=20",
    "--election-timeout=100",
    "--unsafe-no-fsync",
  ];
}

export function apiServerCommand(tools: KubernetesTools, port: number, hasWebhook: boolean): string[] {
  return [
    tools.apiServer,
    `--etcd-servers=${ETCD_CLIENTS}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    `--secure-port=${port}`,
    "--endpoint-reconciler-type=none",
    "--cert-dir=pki",
    "--authorization-mode=Node,RBAC",
    "--enable-admission-plugins=NodeRestriction",
    "--enable-bootstrap-token-auth",
    `--token-auth-file=${FILES.tokens}`,
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${FILES.signingKey}`,
    `--service-account-signing-key-file=${FILES.signingKey}`,
    `--service-cluster-ip-range=${SERVICE_CIDR}`,
    "--allow-privileged",
    "--profiling=false",
    ...(hasWebhook
      ? [`--authentication-token-webhook-config-file=${FILES.webhook}`, "--authentication-token-webhook-version=v1"]
      : []),
  ];
}

const CLIENT_FLAGS = [
  `--kubeconfig=${FILES.kubeconfig}`,
  "--secure-port=0",
  "--leader-elect=false",
  "--kube-api-qps=500",
  "--kube-api-burst=1000",
];

export function controllerManagerCommand(tools: KubernetesTools, allocatesPodCIDRs: boolean): string[] {
  return [
    tools.controllerManager,
    ...CLIENT_FLAGS,
    "--controllers=*,bootstrapsigner,tokencleaner",
    `--service-account-private-key-file=${FILES.signingKey}`,
    `--root-ca-file=${FILES.ca}`,
    "--flex-volume-plugin-dir=volume-plugins",
    ...(allocatesPodCIDRs ? ["--allocate-node-cidrs", `--cluster-cidr=${POD_CIDR}`] : []),
  ];
}

export function schedulerCommand(tools: KubernetesTools): string[] {
  return [tools.scheduler, ...CLIENT_FLAGS];
}
