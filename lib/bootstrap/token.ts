import { base64 } from "./input.ts";

export const TOKEN_PLACEHOLDER = "<<BOOTSTRAP_TOKEN>>";

/** The group that `kubeadm init` lets ask for a node certificate, and whose requests it has approved. */
const NODE_GROUP = "system:bootstrappers:kubeadm:default-node-token";

export interface BootstrapTokenSecret {
  apiVersion: "v1";
  kind: "Secret";
  metadata: { name: string; namespace: "kube-system" };
  type: "bootstrap.kubernetes.io/token";
  data: Record<string, string>;
}

/** Six and sixteen base-36 digits. They are the low end of a far larger number, so none is measurably likelier. */
export function newBootstrapToken(randomBytes: (count: number) => Uint8Array): string {
  const number = BigInt(`0x${Buffer.from(randomBytes(32)).toString("hex")}`);
  const digits = number.toString(36).padStart(22, "0").slice(-22);
  return `${digits.slice(-6)}.${digits.slice(0, 16)}`;
}

/** The Secret that makes a token valid. The API server refuses the token from its expiry on. */
export function bootstrapTokenSecret(token: string, expiresAtMs: number): BootstrapTokenSecret {
  const [, id, secret] = /^([a-z0-9]{6})\.([a-z0-9]{16})$/.exec(token) ?? [];
  if (!id || !secret) throw new Error("a bootstrap token has the form [a-z0-9]{6}.[a-z0-9]{16}");

  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: `bootstrap-token-${id}`, namespace: "kube-system" },
    type: "bootstrap.kubernetes.io/token",
    data: {
      description: base64("Lets machines that Drover launched join the cluster."),
      "token-id": base64(id),
      "token-secret": base64(secret),
      expiration: base64(new Date(expiresAtMs).toISOString().replace(/\.\d+Z$/, "Z")),
      "usage-bootstrap-authentication": base64("true"),
      // kubeadm trusts the cluster-info ConfigMap only when the token has signed it.
      "usage-bootstrap-signing": base64("true"),
      "auth-extra-groups": base64(NODE_GROUP),
    },
  };
}
