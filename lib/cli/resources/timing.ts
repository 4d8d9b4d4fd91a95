import { amountOf } from "../../api/common.ts";
import { budget } from "../../api/disruption-policy.ts";
import { millisOf } from "../../api/duration.ts";
import { maintenanceWindow } from "../../api/fleet.ts";
import type { Problem } from "../../config/problems.ts";
import { maintenanceAt } from "../../model/policy.ts";
import type { Place } from "./rules.ts";

const windows = maintenanceWindow.array();

/** The API server checks only the shape of a schedule, and knows no time zones. */
export function windowProblems({ path, value }: Place): Problem[] {
  const field = path.at(-1);
  if (field !== "maintenanceWindows" && field !== "during") return [];
  const { problem } = maintenanceAt(windows.parse(value), Date.now());
  if (!problem) return [];
  return [{ path, message: "never opens", remedy: `correct ${problem.message.replace(/^\w+/, field)}` }];
}

/** A budget that is allowed, and seldom meant. */
export function budgetWarnings({ path, value }: Place): Problem[] {
  if (path.at(-2) !== "budgets") return [];
  const { machines, reasons, during } = budget.parse(value);
  if (during) {
    const remedy = "give it a duration, such as 10h";
    return during.flatMap(({ duration }, i) =>
      millisOf(duration) === 0
        ? [{ path: [...path, "during", i], message: "lasts no time, so it never opens", remedy }]
        : [],
    );
  }
  if (amountOf(machines, 1, Math.ceil) > 0) return [];
  return [
    {
      path: [...path, "machines"],
      message: `is 0 at all times, which stops ${reasons?.join(", ") ?? "every planned disruption"} for good`,
      remedy: "add during, unless that is what you want",
    },
  ];
}
