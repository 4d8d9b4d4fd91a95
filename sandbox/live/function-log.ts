import { closeSync, openSync, writeSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { CommandFailure } from "../../lib/cli/usage.ts";
import type { LogEntry } from "./cloud.ts";

const LONGEST_START_MS = 120_000;

export interface FunctionLog {
  file: string;
  write(entry: LogEntry): void;
  /** Resolves once the relay has said of each of these clusters that its watches run. */
  watching(clusters: string[], signal?: AbortSignal): Promise<void>;
  close(): void;
}

/** A JSON object a line, written at once, so that the file is complete whenever someone reads it. */
export function openFunctionLog(file: string): FunctionLog {
  let descriptor: number | undefined = openSync(file, "w");
  const watched = new Set<unknown>();

  return {
    file,
    write(entry) {
      if (entry.message === "watching") watched.add(entry.cluster);
      if (descriptor !== undefined) writeSync(descriptor, `${JSON.stringify(entry, withErrors)}\n`);
    },
    async watching(clusters, signal) {
      const deadline = Date.now() + LONGEST_START_MS;
      for (const cluster of clusters) {
        while (!watched.has(cluster)) {
          if (Date.now() > deadline) throw new CommandFailure(`Drover does not watch ${cluster}. ${file} says why`);
          await delay(25, undefined, { signal });
        }
      }
    },
    close() {
      if (descriptor !== undefined) closeSync(descriptor);
      descriptor = undefined;
    },
  };
}

function withErrors(_key: string, value: unknown): unknown {
  return value instanceof Error ? (value.stack ?? value.message) : value;
}
