import { once } from "node:events";
import { mkdir, mkdtemp, readdir, readlink, rm, symlink } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CommandFailure, UsageError } from "../../lib/cli/usage.ts";
import { hasCode } from "../child.ts";
import type { Order } from "./orders.ts";

// A sandbox takes orders on a Unix socket in a folder that only its user can enter, so no other user and no web page
// can reach it. A socket's path must be short, so it lives in the temporary folder, and DIR holds a link to it. That
// link is also the lock on DIR. Links are numbered: of two processes that find a dead sandbox's link, only one can make
// the next.
const LINK = /^\.control-(\d+)$/;

type Reply = { result: unknown } | { error: string; usage: boolean };

/** Takes DIR for this process, and answers orders until the returned function gives it up. */
export async function claimFolder(dir: string, obey: (order: Order) => Promise<unknown>): Promise<() => Promise<void>> {
  const clients = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    clients.add(socket.on("close", () => clients.delete(socket)));
    answer(socket, obey).catch(() => socket.destroy());
  });
  const home = await mkdtemp(join(tmpdir().length < 70 ? tmpdir() : "/tmp", "drover-"));
  const path = join(home, "socket");
  await once(server.listen(path), "listening");
  const close = async (): Promise<void> => {
    server.close();
    for (const socket of clients) socket.destroy();
    await rm(home, { recursive: true, force: true });
  };

  try {
    const link = await lock(dir, path);
    return () => rm(link, { force: true }).finally(close);
  } catch (error) {
    await close();
    if (error instanceof UsageError || !(error instanceof Error)) throw error;
    throw new UsageError(`${dir} cannot hold a sandbox: ${error.message}`);
  }
}

async function lock(dir: string, socket: string): Promise<string> {
  await mkdir(dir, { recursive: true });
  for (;;) {
    const numbers = await linkNumbers(dir);
    const holder = await dial(dir, numbers);
    holder?.destroy();
    if (holder) throw new UsageError(`a sandbox is already running in ${dir}. Stop it, or give this one another --dir`);

    const link = linkAt(dir, Math.max(0, ...numbers) + 1);
    try {
      await symlink(socket, link);
    } catch (error) {
      if (hasCode(error, "EEXIST")) continue;
      throw error;
    }
    await Promise.all(numbers.map((number) => rm(linkAt(dir, number), { force: true })));
    return link;
  }
}

async function answer(socket: Socket, obey: (order: Order) => Promise<unknown>): Promise<void> {
  const request = await readAll(socket);
  // A second `up` only looks whether anyone is here.
  if (request === "") return void socket.end();
  const reply = await obey(JSON.parse(request)).then(
    (result): Reply => ({ result: result ?? null }),
    (error: Error): Reply => ({ error: error.message, usage: error instanceof UsageError }),
  );
  socket.end(JSON.stringify(reply));
}

/** Resolves once the sandbox in DIR has carried the order out. */
export async function sendOrder(dir: string, order: Order): Promise<unknown> {
  const socket = await dial(dir, await linkNumbers(dir).catch(() => []));
  if (!socket)
    throw new UsageError(`no sandbox is running in ${dir}. Start one with \`drover sandbox up\`, or pass its --dir`);

  const text = await readAll(socket.end(JSON.stringify(order))).catch(() => "");
  if (text === "") throw new CommandFailure("the sandbox stopped before it answered");
  const reply: Reply = JSON.parse(text);
  if ("result" in reply) return reply.result;
  throw reply.usage ? new UsageError(reply.error) : new CommandFailure(reply.error);
}

const linkAt = (dir: string, number: number): string => join(dir, `.control-${number}`);

async function linkNumbers(dir: string): Promise<number[]> {
  return (await readdir(dir)).flatMap((name) => LINK.exec(name)?.[1] ?? []).map(Number);
}

async function dial(dir: string, numbers: number[]): Promise<Socket | undefined> {
  if (numbers.length === 0) return undefined;
  try {
    const socket = connect(await readlink(linkAt(dir, Math.max(...numbers))));
    await once(socket, "connect");
    return socket;
  } catch (error) {
    if (hasCode(error, "ENOENT", "ECONNREFUSED", "EINVAL")) return undefined;
    if (hasCode(error, "EACCES")) throw new UsageError(`the sandbox in ${dir} belongs to another user`);
    throw error;
  }
}

function readAll(socket: Socket): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    socket.on("data", (chunk) => chunks.push(chunk));
    socket.on("end", () => resolve(Buffer.concat(chunks).toString()));
    socket.on("error", reject);
  });
}
