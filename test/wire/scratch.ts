import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const IN_MEMORY = "/dev/shm";
const ROOM_BYTES = 4 * 2 ** 30;

/** A container's may be tiny, read-only, or unable to run a program. */
function isFit(parent) {
  if (!existsSync(parent)) return false;
  const { bavail, bsize } = statfsSync(parent);
  if (bavail * bsize < ROOM_BYTES) return false;
  const probe = join(parent, `drover-probe-${process.pid}`);
  try {
    writeFileSync(probe, "#!/bin/sh\n", { mode: 0o700 });
    return spawnSync(probe).status === 0;
  } catch {
    return false;
  } finally {
    rmSync(probe, { force: true });
  }
}

/** A new folder for whole installs, in memory where there is room: a disk can take minutes to delete their files. */
export const roomyFolder = (prefix) => mkdtempSync(join(isFit(IN_MEMORY) ? IN_MEMORY : tmpdir(), prefix));
