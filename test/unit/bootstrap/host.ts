import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

/** Answers as the metadata service does when it demands IMDSv2. It opens no connection. */
const curl = `
case "$*" in
  *"-X PUT"*/latest/api/token) echo session ;;
  *"token: session "*/meta-data/placement/availability-zone) echo us-east-1b ;;
  *"token: session "*/meta-data/instance-id) echo i-0abc ;;
  *) exit 22 ;;
esac`;

const kubeadm = `[ "$1 $2" = "join --config" ] && cat "$3" >"$HOME/joined"`;

/**
 * Runs a join script in a real shell, whose PATH holds only a few text tools and stand-ins for curl and kubeadm, so
 * that it can reach nothing. Gives the configuration that kubeadm was handed, and the files that were left behind.
 */
export function boot(script, standIns = {}) {
  const home = mkdtempSync(join(tmpdir(), "drover-boot-"));
  const [bin, work] = [join(home, "bin"), join(home, "work")];
  try {
    for (const folder of [bin, work]) mkdirSync(folder);
    for (const tool of ["cat", "sed", "rm", "mktemp", "printenv", "install", "mv"]) {
      const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, tool));
      symlinkSync(candidates.find(existsSync), join(bin, tool));
    }
    for (const [name, body] of Object.entries({ curl, kubeadm, ...standIns })) {
      writeFileSync(join(bin, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
    }
    const env = { PATH: bin, HOME: home, TMPDIR: work, DROVER_ROOT: home };
    const { status, stderr } = spawnSync("/bin/sh", ["-c", script], { env, cwd: work, encoding: "utf8" });
    const read = (file) => (existsSync(join(home, file)) ? readFileSync(join(home, file), "utf8") : undefined);
    return {
      status,
      stderr,
      joined: read("joined"),
      kept: read("etc/drover/kubeadm-join.yaml"),
      leftBehind: readdirSync(work),
    };
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
