import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import * as z from "zod";
import { listenOnLoopback } from "../control-plane/port.ts";

export interface KubernetesUser {
  username: string;
  groups: string[];
}

export interface TokenWebhook {
  urlFor(cluster: string): string;
  close(): void;
}

const tokenReview = z.object({ spec: z.object({ token: z.string() }) });

/** Plays the authenticator of EKS: each API server asks it who holds a token that the server does not know. */
export async function startTokenWebhook(
  userOf: (cluster: string, token: string) => KubernetesUser | undefined,
): Promise<TokenWebhook> {
  const secret = randomUUID();

  async function review(request: IncomingMessage): Promise<object> {
    const [, key, cluster = ""] = new URL(request.url ?? "", "http://localhost").pathname.split("/");
    if (key !== secret) throw new Error("not an API server of this sandbox");
    const user = userOf(cluster, tokenReview.parse(await json(request)).spec.token);
    return { apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", status: { authenticated: !!user, user } };
  }

  const server = createServer((request, response) => {
    review(request).then(
      (body) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body)),
      () => response.writeHead(400).end(),
    );
  });
  const port = await listenOnLoopback(server);
  return {
    urlFor: (cluster) => `http://127.0.0.1:${port}/${secret}/${cluster}`,
    close: () => server.close().closeAllConnections(),
  };
}
