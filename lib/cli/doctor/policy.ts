import { DisruptionPolicies, type DisruptionPolicy } from "../../api/disruption-policy.ts";
import { fieldOf } from "../../config/problems.ts";
import { conditionOf } from "../../model/conditions.ts";
import { counted } from "../output.ts";
import { checkResource } from "../resources/check.ts";
import { type Finding, failed, ok } from "./check.ts";

const EDIT = "correct the DisruptionPolicy";

/** Reads the spec anew, since the status may be old, or Drover not running. */
export function judgePolicy(policy: DisruptionPolicy): Finding {
  const { apiVersion, kind } = DisruptionPolicies;
  const { stalling = [], warnings = [] } = checkResource({ apiVersion, kind, object: policy }) ?? {};
  const [problem] = stalling;
  if (problem) return failed(`${fieldOf(problem.path)} ${problem.message}`, problem.remedy);

  const isSeen = policy.status.observedGeneration === policy.metadata.generation;
  const ready = isSeen ? conditionOf(policy, "Ready") : undefined;
  if (!ready)
    return failed(
      "Drover has not read its last change",
      "put right what fails above, and check that the loop disruption is on",
    );
  if (ready.status !== "True") return failed(ready.message, EDIT);
  const notes = warnings.map(({ path, message }) => `${fieldOf(path)} ${message}`);
  return ok([`Drover follows its ${counted(policy.spec.budgets?.length ?? 0, "budget")}`, ...notes].join("; "));
}
