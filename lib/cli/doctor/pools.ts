import type { MachinePool } from "../../api/machine-pool.ts";
import { MachinePools } from "../../api/machine-pool.ts";
import { fieldOf } from "../../config/problems.ts";
import { conditionOf, holding } from "../../model/conditions.ts";
import { isPaused, nameOf } from "../../model/objects.ts";
import { counted } from "../output.ts";
import { checkResource } from "../resources/check.ts";
import { type Finding, failed, ok } from "./check.ts";

/** Reads the spec anew, since the status may be old, or Drover not running. A pool that is still growing is in order. */
export function judgePool(pool: MachinePool): Finding {
  const { apiVersion, kind } = MachinePools;
  const { stalling = [], warnings = [] } = checkResource({ apiVersion, kind, object: pool }) ?? {};
  const [problem] = stalling;
  if (problem) return failed(`${fieldOf(problem.path)} ${problem.message}`, problem.remedy);
  if (isPaused(pool)) return ok("it is paused, and buys nothing");

  const { observedGeneration, machines, hourlyCost } = pool.status;
  if (observedGeneration !== pool.metadata.generation)
    return failed(
      "Drover has not read its last change",
      "put right what fails above, and check that the loop pool is on",
    );
  const provisioning = conditionOf(pool, "Provisioning");
  const trouble = holding(pool, "Stalled") ?? (provisioning?.reason === "Forbidden" ? provisioning : undefined);
  if (trouble) return failed(trouble.message, `see \`kubectl describe machinepool ${nameOf(pool)}\``);
  const notes = warnings.map(({ path, message }) => `${fieldOf(path)} ${message}`);
  return ok([`it has ${counted(machines, "machine")}, at $${hourlyCost.toFixed(2)} an hour`, ...notes].join("; "));
}
