import { spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";

export interface ChildOptions {
  /** Takes the program's output, in place of what it held. */
  log: string;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

export interface Child {
  /** Resolves once it has ended, for any reason: with its exit code, or -1 after a signal or a failure to start. */
  exited: Promise<number>;
  isRunning(): boolean;
  /** The last lines of its output. */
  tail(): string;
  stop(): Promise<void>;
}

/**
 * Starts a program that cannot outlive this process. It has a process group of its own, so Ctrl-C reaches only this
 * process, which stops things in order.
 */
export function startChild(command: string[], options: ChildOptions): Child {
  const [program = "", ...args] = command;
  const output = openSync(options.log, "w", 0o600);
  const child = spawn(program, args, {
    cwd: options.cwd,
    env: options.env,
    stdio: ["ignore", output, output],
    detached: true,
  });
  closeSync(output);

  const release = child.pid === undefined ? undefined : tether(child.pid);
  let startError = "";
  let running = true;
  const exited = new Promise<number>((resolve) => {
    child.once("exit", (code) => resolve(code ?? -1));
    child.once("error", (error) => {
      startError = error.message;
      resolve(-1);
    });
  }).then(async (code) => {
    running = false;
    await release?.();
    return code;
  });

  return {
    exited,
    isRunning: () => running,
    tail: () => startError || lastLines(options.log),
    async stop() {
      // None of these programs holds data that is worth a graceful shutdown, which takes an API server many seconds.
      child.kill("SIGKILL");
      await exited;
    },
  };
}

/** Kills a process group when a pipe closes: on release, or because this process has died, even of SIGKILL. */
export function tether(group: number): () => Promise<void> {
  const guard = spawn("/bin/sh", ["-c", 'read -r _; kill -s KILL -- "-$0"', String(group)], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  const ended = new Promise<void>((resolve) => {
    guard.once("exit", () => resolve());
    guard.once("error", () => resolve());
  });
  return () => {
    guard.stdin.destroy();
    return ended;
  };
}

function lastLines(file: string): string {
  if (!existsSync(file)) return "";
  const lines = readFileSync(file, "utf8").trimEnd().split("\n").slice(-8);
  return lines.map((line) => line.slice(0, 400)).join("\n");
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return hasCode(error, "EPERM");
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}
