import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { freemem, tmpdir } from "node:os";
import { join } from "node:path";

const IN_MEMORY = "/dev/shm";
const ROOM_BYTES = 4 * 2 ** 30;

/** A container's may be missing, tiny, read-only, or unable to run a program. */
function isFit(parent) {
  const probe = join(parent, `drover-probe-${process.pid}`);
  try {
    const { bavail, bsize } = statfsSync(parent);
    if (Math.min(bavail * bsize, freemem(), process.constrainedMemory() || Infinity) < ROOM_BYTES) return false;
    writeFileSync(probe, "#!/bin/sh\n", { mode: 0o700 });
    const { status } = spawnSync(probe);
    rmSync(probe);
    return status === 0;
  } catch {
    return false;
  }
}

/** A new folder for whole installs, in memory where there is room: a disk can take minutes to delete their files. */
export const roomyFolder = (prefix) => mkdtempSync(join(isFit(IN_MEMORY) ? IN_MEMORY : tmpdir(), prefix));
