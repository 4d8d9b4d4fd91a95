import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { listenOnLoopback } from "../control-plane/port.ts";

export interface Tap {
  url: string;
  /** By action, such as `CreateFleet`. */
  calls: Record<string, number>;
  close(): void;
}

/** Stands between the functions and the emulator, passes every byte on, and counts their calls. */
export async function startTap(endpoint: string): Promise<Tap> {
  const calls: Record<string, number> = {};

  async function pass(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const body = await buffer(incoming);
    const { method, url: path, headers } = incoming;
    const action = headers["x-amz-target"]?.toString().split(".").pop() ?? new URLSearchParams(`${body}`).get("Action");
    if (action) calls[action] = (calls[action] ?? 0) + 1;
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      request(endpoint, { method, path, headers, agent: false }, resolve).on("error", reject).end(body);
    });
    outgoing.writeHead(reply.statusCode ?? 502, reply.headers).end(await buffer(reply));
  }

  const server = createServer((incoming, outgoing) => pass(incoming, outgoing).catch(() => outgoing.destroy()));
  const port = await listenOnLoopback(server);
  return { url: `http://127.0.0.1:${port}`, calls, close: () => server.close().closeAllConnections() };
}
