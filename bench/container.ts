import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import * as z from "zod";
import type { FunctionDefinition } from "../sandbox/world/types.ts";

/** Answers each message with what the process has used, after running the handler if the message has an event. */
const RUNTIME = `
  process.on("disconnect", () => process.exit());
  const { handler } = process.argv[1] ? await import(process.argv[1]) : {};
  process.on("message", async ({ event, deadline }) => {
    if (event) await handler(event, { getRemainingTimeInMillis: () => deadline - Date.now() });
    process.send(process.resourceUsage());
  });
`;

const resourceUsage = z.object({ maxRSS: z.number(), userCPUTime: z.number(), systemCPUTime: z.number() });

export const batchOf = (message: object): object => ({
  Records: [{ eventSource: "aws:sqs", messageId: "1", receiptHandle: "1", body: JSON.stringify(message) }],
});

export interface Used {
  peakMb: number;
  cpuSeconds: number;
}

export interface Container {
  /** Without an event, it only reports, even while an invocation runs. */
  ask(event?: object): Promise<Used>;
  /** The lines that it has logged. */
  lines: string[];
  stop(): void;
}

export interface Setting {
  node: string;
  bundles: string;
  environment: Record<string, string>;
}

/** A function's bundle in a process of its own, with the heap limits that Lambda would set. Without one, a bare Node. */
export function startContainer({ node, bundles, environment }: Setting, definition?: FunctionDefinition): Container {
  const { memoryMb = 1024, timeoutSeconds = 0 } = definition ?? {};
  const heap = [`--max-semi-space-size=${Math.floor(memoryMb / 20)}`, `--max-old-space-size=${(memoryMb * 0.9) | 0}`];
  const bundle = definition ? [pathToFileURL(join(bundles, definition.name, "index.mjs")).href] : [];
  const child = spawn(node, [...heap, "--input-type=module", "--eval", RUNTIME, ...bundle], {
    env: { ...definition?.environment, ...environment },
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  const lines: string[] = [];
  for (const input of [child.stdout, child.stderr]) {
    if (input) createInterface({ input }).on("line", (line) => lines.push(line));
  }
  const ended = once(child, "close").then(() => []);

  return {
    lines,
    stop: () => void child.kill("SIGKILL"),
    async ask(event) {
      child.send({ event, deadline: Date.now() + timeoutSeconds * 1000 });
      const [reply] = await Promise.race([once(child, "message"), ended]);
      if (!reply) throw new Error(`${definition?.name} ended:\n${lines.slice(-10).join("\n")}`);
      const { maxRSS, userCPUTime, systemCPUTime } = resourceUsage.parse(reply);
      return { peakMb: maxRSS / 1024, cpuSeconds: (userCPUTime + systemCPUTime) / 1e6 };
    },
  };
}
