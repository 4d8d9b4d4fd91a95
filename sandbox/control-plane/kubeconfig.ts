import { stringify } from "yaml";

export interface KubeconfigFields {
  name: string;
  server: string;
  /** PEM. */
  ca?: string;
  token?: string;
  namespace?: string;
}

export function renderKubeconfig({ name, server, ca, token, namespace }: KubeconfigFields): string {
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": ca && Buffer.from(ca).toString("base64") } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    "current-context": name,
  });
}
