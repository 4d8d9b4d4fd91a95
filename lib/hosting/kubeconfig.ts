import { parse } from "yaml";
import * as z from "zod";
import type { KubeConnection } from "../kube/transport.ts";
import { AccessError } from "../runtime/host.ts";

export type StaticConnection = Omit<KubeConnection, "token"> & { bearer?: string };

const fields = z.record(z.string(), z.unknown());
const outline = z.object({
  "current-context": z.string().nullish(),
  contexts: z.array(z.object({ name: z.string(), context: z.object({ cluster: z.string(), user: z.string() }) })),
  clusters: z.array(z.object({ name: z.string(), cluster: fields })),
  users: z.array(z.object({ name: z.string(), user: fields })),
});

const PLUGIN = "which a function cannot run; use a token or a client certificate, or `access.eks` on EKS";
const FILE = "which names a file; embed its content, as `kubectl config view --minify --flatten` does";
const REFUSED: Record<string, string> = {
  exec: PLUGIN,
  "auth-provider": PLUGIN,
  "certificate-authority": FILE,
  "client-certificate": FILE,
  "client-key": FILE,
  tokenFile: "which names a file; put the token itself in `token`",
  "token-file": "which names a file; put the token itself in `token`",
  as: "but Drover does not impersonate; give it credentials of its own",
};

const optional = z.string().nullish();
const clusterFields = z.object({
  server: z.string().min(1),
  "certificate-authority-data": optional,
  "tls-server-name": optional,
  "proxy-url": optional,
});
const userFields = z.object({ token: optional, "client-certificate-data": optional, "client-key-data": optional });

/**
 * Reads the current context. No error quotes the text or has a cause, since parsers' messages show their input. The
 * Kubernetes client's own reader would be a third of a bundle, and opens any file that the secret names.
 */
export function readKubeconfig(text: string, secretName: string): StaticConnection {
  const refusal = (why: string) => new AccessError(`the kubeconfig in the secret ${secretName} ${why}`);
  function orRefuse<Value>(why: string, read: () => Value): Value {
    try {
      return read();
    } catch {
      throw refusal(why);
    }
  }

  const document = orRefuse("is not YAML", () => parse(text, { logLevel: "error", merge: true }));
  const file = orRefuse("needs `clusters`, `users` and `contexts`", () => outline.parse(document));
  const current = file["current-context"] || (file.contexts.length === 1 ? file.contexts[0]?.name : undefined);
  const context = file.contexts.find(({ name }) => name === current);
  if (!context) throw refusal("has no `current-context` that names one of its contexts");
  const cluster = file.clusters.find(({ name }) => name === context.context.cluster);
  const user = file.users.find(({ name }) => name === context.context.user);
  if (!cluster || !user) throw refusal(`lacks the ${cluster ? "user" : "cluster"} that its current context names`);

  for (const [field, why] of Object.entries(REFUSED)) {
    if (cluster.cluster[field] || user.user[field]) throw refusal(`has \`${field}\`, ${why}`);
  }
  const found = orRefuse("has no `server`, or a field of the wrong type", () => ({
    ...clusterFields.parse(cluster.cluster),
    ...userFields.parse({ ...user.user, token: user.user.token || undefined }),
  }));

  function pem(field: keyof typeof found): string | undefined {
    const data = found[field];
    const decoded = data ? Buffer.from(data, "base64").toString() : undefined;
    if (decoded !== undefined && !decoded.includes("-----BEGIN ")) throw refusal(`has no base64 PEM in \`${field}\``);
    return decoded;
  }
  const server = found.server.replace(/\/$/, "");
  const proxyUrl = found["proxy-url"] || undefined;
  const bearer = found.token?.trim() || undefined;
  const hasCertificate = Boolean(found["client-certificate-data"]);
  if (!server.startsWith("https://") || !URL.canParse(server)) throw refusal("needs an https `server`");
  if (proxyUrl && !(/^https?:\/\//.test(proxyUrl) && URL.canParse(proxyUrl))) {
    throw refusal("has a `proxy-url` that is not an http or https URL");
  }
  if (hasCertificate !== Boolean(found["client-key-data"])) {
    throw refusal("needs both `client-certificate-data` and `client-key-data`");
  }
  if (!bearer && !hasCertificate) throw refusal("has neither a token nor a client certificate");
  if (bearer && !/^[!-~]+$/.test(bearer)) throw refusal("has a token with a space or a line break in it");

  return {
    server,
    ca: pem("certificate-authority-data"),
    cert: pem("client-certificate-data"),
    key: pem("client-key-data"),
    tlsServerName: found["tls-server-name"] || undefined,
    proxyUrl,
    insecureSkipTlsVerify: cluster.cluster["insecure-skip-tls-verify"] === true,
    bearer,
  };
}
