import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import * as z from "zod";
import type { LogEntry } from "../live/cloud.ts";
import type { FunctionDefinition } from "../world/types.ts";

// What Lambda's runtime does. It is text, so that it needs no loader. The process ends with its parent's channel.
const RUNTIME = `
  process.on("disconnect", () => process.exit());
  const loading = import(process.argv[1]);
  process.on("message", async ({ event, context, deadline }) => {
    const { handler } = await loading;
    const getRemainingTimeInMillis = () => deadline - Date.now();
    try {
      process.send({ value: await handler(event, { ...context, getRemainingTimeInMillis }) });
    } catch (error) {
      process.send({ error: String(error?.stack ?? error) });
    }
  });
`;

const reply = z.object({ value: z.unknown().optional(), error: z.string().optional() });
const logLine = z.looseObject({ message: z.string() });

export interface ContainerOptions {
  node: string;
  /** The bundle's file. */
  bundle: string;
  definition: FunctionDefinition;
  environment: Record<string, string>;
  log(entry: LogEntry): void;
}

export interface Containers {
  /** Rejects if the handler throws, times out or dies. */
  invoke(event: unknown): Promise<unknown>;
  invocations(): number;
  stop(): Promise<void>;
}

/** Runs one function's bundle as Lambda does: a process takes one invocation at a time, and is kept for the next. */
export function createContainers({ node, bundle, definition, environment, log }: ContainerOptions): Containers {
  const all = new Set<ChildProcess>();
  const idle = new Set<ChildProcess>();
  let invocations = 0;
  let stopped = false;

  function coldStart(): ChildProcess {
    const child = spawn(node, ["--input-type=module", "--eval", RUNTIME, pathToFileURL(bundle).href], {
      env: { ...definition.environment, ...environment },
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      detached: true,
    });
    all.add(child);
    const forget = (): void => {
      all.delete(child);
      idle.delete(child);
    };
    child.on("exit", forget).on("error", forget);
    for (const input of [child.stdout, child.stderr]) {
      if (input) createInterface({ input }).on("line", (line) => log({ function: definition.name, ...entryOf(line) }));
    }
    return child;
  }

  async function run(child: ChildProcess, event: unknown): Promise<unknown> {
    const timeoutMs = definition.timeoutSeconds * 1000;
    const context = {
      awsRequestId: randomUUID(),
      functionName: definition.name,
      functionVersion: "$LATEST",
      invokedFunctionArn: definition.arn,
      memoryLimitInMB: String(definition.memoryMb),
    };
    const timer = setTimeout(() => child.kill("SIGKILL"), timeoutMs);
    const over = new AbortController();
    try {
      child.send({ event, context, deadline: Date.now() + timeoutMs });
      const died = once(child, "exit", over).then(() => [{ error: "the function timed out, or its process died" }]);
      const [message] = await Promise.race([once(child, "message", over), died]);
      const { value, error } = reply.parse(message);
      if (error !== undefined) throw new Error(error);
      return value;
    } finally {
      clearTimeout(timer);
      over.abort();
      if (all.has(child)) idle.add(child);
    }
  }

  return {
    invocations: () => invocations,
    async invoke(event) {
      if (stopped) throw new Error("the sandbox has stopped");
      invocations++;
      const [child = coldStart()] = idle;
      idle.delete(child);
      return run(child, event);
    },
    async stop() {
      stopped = true;
      await Promise.all([...all].map((child) => child.kill("SIGKILL") && once(child, "exit")));
    },
  };
}

function entryOf(line: string): LogEntry {
  try {
    return logLine.parse(JSON.parse(line));
  } catch {
    return { message: line };
  }
}
