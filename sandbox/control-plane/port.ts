import { once } from "node:events";
import { createServer, type Server } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { CommandFailure } from "../../lib/cli/usage.ts";
import type { Child } from "../child.ts";

/** Listens on a free loopback port, and resolves to it. */
export async function listenOnLoopback(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = server.address();
  if (address === null || typeof address === "string") throw new Error("a TCP server has no port");
  return address.port;
}

/** Polls until `isReady`, and fails as soon as one of the programs that it depends on has ended. */
export async function awaitReady(
  what: string,
  children: Child[],
  isReady: () => Promise<boolean>,
  signal?: AbortSignal,
): Promise<void> {
  const deadline = Date.now() + 180_000;
  while (!(await isReady().catch(() => false))) {
    const ended = children.find((child) => !child.isRunning());
    if (ended) throw new CommandFailure(`${what} did not start:\n${ended.tail()}`);
    if (Date.now() > deadline)
      throw new CommandFailure(`${what} is not ready after 3 minutes:\n${children[0]?.tail()}`);
    await delay(100, undefined, { signal });
  }
}

/** For a program that must be told its port. Another process may take the port first; then it gets a new one. */
export async function onFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    const probe = createServer();
    const port = await listenOnLoopback(probe);
    await once(probe.close(), "close");
    try {
      return await start(port);
    } catch (error) {
      const lostRace = error instanceof CommandFailure && /address already in use/i.test(error.message);
      if (!lostRace || attempt === 5) throw error;
    }
  }
}
