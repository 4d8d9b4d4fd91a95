import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../../..", import.meta.url));

/** Starts a script of bin/ as a user would. `output` grows as it runs, and `ended` resolves to it with the exit code. */
export function startScript(script, args, env = process.env, node = process.execPath) {
  const child = spawn(node, [`bin/${script}`, ...args], { cwd: root, env });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  return { child, output, ended: once(child, "close").then(([code]) => ({ code, ...output })) };
}

export const drover = (...args) => startScript("drover.js", args).ended;

function processes() {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" }).trim().split("\n");
  return rows
    .map((row) => /^\s*(\d+)\s+(\d+)\s+(\S+)\s*(.*)$/.exec(row))
    .map(([, pid, parent, state, command]) => ({ pid: Number(pid), parent: Number(parent), state, command }))
    .filter(({ state }) => !state.startsWith("Z"));
}

export function descendantsOf(pid, all = processes()) {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

/** Those of an earlier listing that still run. */
export function survivorsOf(earlier) {
  return processes().filter((now) => earlier.some(({ pid, command }) => pid === now.pid && command === now.command));
}
