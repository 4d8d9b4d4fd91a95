import type { MachineSet } from "../../api/machine-set.ts";
import { timeOf } from "../objects.ts";
export type JoinFailures = MachineSet["status"]["joinFailures"];

/** When machines that failed to join may next be replaced: 30 s after the first round, doubling to 30 minutes. */
export const joinRetryAt = (failures: JoinFailures): number =>
  failures ? timeOf(failures.at) + Math.min(30_000 * 2 ** (failures.count - 1), 1_800_000) : 0;
