import { existsSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { kubectlFor } from "../../../sandbox/control-plane/kubectl.ts";
import { sendOrder } from "../../../sandbox/live/control.ts";
import { kubectlHelpers } from "./control-plane.ts";
import { drover, startScript } from "./processes.ts";

export const temporaryFolder = () => mkdtemp(join(tmpdir(), "drover-test-"));

export function readLog(file) {
  const wholeLines = readFileSync(file, "utf8").split("\n").slice(0, -1);
  return wholeLines.map((line) => JSON.parse(line));
}

/** A log line that shows a gap in Drover's RBAC, or a fault in the sandbox itself. */
export const isTrouble = (entry) =>
  entry.function === "sandbox" || JSON.stringify(entry).includes("is forbidden: User");

/** Runs `drover sandbox up` as a process, with these flags, and resolves once it is up. */
export async function startSandboxProcess(flags = [], folder = undefined) {
  const dir = folder ?? (await temporaryFolder());
  const up = startScript("drover.js", ["sandbox", "up", "--dir", dir, ...flags]);
  const file = join(dir, "sandbox.json");
  const stale = existsSync(file) ? readFileSync(file, "utf8") : undefined;
  // A killed sandbox's file is there until the new one has taken the folder.
  for (let waitsForRemoval = stale !== undefined; waitsForRemoval || !existsSync(file); await delay(50)) {
    if (up.child.exitCode !== null) throw new Error(`drover sandbox up ended:\n${(await up.ended).stderr}`);
    waitsForRemoval &&= existsSync(file);
  }

  const announced = JSON.parse(readFileSync(file, "utf8"));
  const clusters = Object.entries(announced.clusters).map(([name, { kubeconfig }]) => [
    name,
    kubectlHelpers(kubectlFor(announced.kubectl, kubeconfig)),
  ]);
  return {
    ...up,
    dir,
    announced,
    /** By name, each with `kubectl`, `get`, `list`, `apply` and `patch`. */
    clusters: Object.fromEntries(clusters),
    /** A `drover sandbox` command, as a process. It rejects unless that succeeds. */
    async run(...args) {
      const { code, stdout, stderr } = await drover("sandbox", ...args, "--dir", dir);
      if (code !== 0) throw new Error(`drover sandbox ${args.join(" ")} exited with ${code}: ${stderr}`);
      return stdout;
    },
    /** As `drover sandbox state`, and cheap enough to poll. */
    state: () => sendOrder(dir, { action: "state" }),
    log: () => readLog(join(dir, "functions.log")),
    async stop() {
      up.child.kill("SIGTERM");
      await up.ended;
      await rm(dir, { recursive: true, force: true });
    },
  };
}
