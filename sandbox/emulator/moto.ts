import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startChild } from "../child.ts";
import { awaitReady, onFreePort } from "../control-plane/port.ts";

/** Starts moto's server on a free loopback port. `command` comes from `motoCommand`. */
export async function startMoto(command: string[]): Promise<{ url: string; stop(): Promise<void> }> {
  const folder = await mkdtemp(join(tmpdir(), "drover-moto-"));
  return onFreePort(async (port) => {
    const url = `http://127.0.0.1:${port}`;
    const moto = startChild([...command, "-H", "127.0.0.1", "-p", String(port)], { log: join(folder, "moto.log") });
    // Its own word, since another process on the same port would answer a request too.
    await awaitReady("moto", [moto], async () => moto.tail().includes(`Running on ${url}`));
    return {
      url,
      async stop() {
        await moto.stop();
        await rm(folder, { recursive: true, force: true });
      },
    };
  });
}
