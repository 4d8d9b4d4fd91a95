import * as z from "zod";
import { intOrPercent, objectName } from "../../api/common.ts";
import { DURATION_PATTERN } from "../../api/duration.ts";
import { maintenanceWindow } from "../../api/fleet.ts";
import { type Path, type Problem, problemsOf } from "../../config/problems.ts";
import { CLUSTER_NAME } from "../../hosting/settings.ts";

type Issue = z.core.$ZodIssue;

/** Of one object. Nobody reads more, and explaining them takes time in the square of their number. */
const MAX_ISSUES = 100;

const UNITS: Record<string, string> = { string: " characters", array: " items" };
const WANTED: Record<string, string> = { number: "a number", int: "a whole number" };

const patternOf = (schema: z.ZodType): string => `/${z.toJSONSchema(schema).pattern}/`;
const AMOUNT = "write a whole number without quotes, or a percentage from 0% to 100%";

/** What the commonest patterns ask for, in words. */
const PATTERNS = new Map([
  [String(DURATION_PATTERN), "write a duration, such as 90s or 20m"],
  [String(CLUSTER_NAME), "use up to 63 lower-case letters, digits and dashes"],
  [patternOf(intOrPercent.options[1]), AMOUNT],
  [patternOf(maintenanceWindow.shape.schedule), 'write five cron fields, such as "0 8 * * mon-fri"'],
  [patternOf(objectName), "use lower-case letters, digits, dashes and dots, with a letter or digit at each end"],
]);

/** A schema's own message says what is wrong. zod's begin with "Invalid". */
const isOwnMessage = ({ message }: Issue): boolean => !message.startsWith("Invalid");

/** The kinds of issue that resources have, and drover.yaml does not. */
function explain(issue: Issue): Omit<Problem, "path"> | undefined {
  const invalid = (remedy: string): Omit<Problem, "path"> => ({ message: "is not valid", remedy });
  switch (issue.code) {
    case "too_small":
      return { message: "is too small", remedy: `the least is ${issue.minimum}${UNITS[issue.origin] ?? ""}` };
    case "too_big":
      return { message: "is too large", remedy: `the most is ${issue.maximum}${UNITS[issue.origin] ?? ""}` };
    case "invalid_type": {
      if (issue.input === undefined) return undefined;
      const isBare = issue.expected === "string" && ["number", "boolean"].includes(typeof issue.input);
      const remedy = isBare ? "put it in quotes" : WANTED[issue.expected] && `write ${WANTED[issue.expected]}`;
      return remedy ? { message: "has the wrong type", remedy } : undefined;
    }
    case "invalid_format":
      if (isOwnMessage(issue)) return invalid(`it ${issue.message}`);
      return invalid(PATTERNS.get(issue.pattern ?? "") ?? `it must match ${issue.pattern}`);
    case "invalid_union":
      if (isOwnMessage(issue)) return invalid(`it ${issue.message}`);
      if ("options" in issue && issue.options)
        return { message: "is missing or not an allowed value", remedy: `use one of ${issue.options.join(", ")}` };
      if (issue.input === undefined) return undefined;
      return invalid("write a whole number or a percentage");
    case "custom":
      return invalid(/^(is|must|may|needs|names) /.test(issue.message) ? `it ${issue.message}` : issue.message);
    default:
      return undefined;
  }
}

/** The problems of a value that is at `root` of its object. `more` are issues that its schema does not look for. */
export function schemaProblems(schema: z.ZodType, value: unknown, root: Path, more: Issue[] = []): Problem[] {
  const issues = [...(schema.safeParse(value, { reportInput: true }).error?.issues ?? []), ...more].slice(
    0,
    MAX_ISSUES,
  );
  const own = issues.flatMap((issue) => {
    const explained = explain(issue);
    return explained
      ? [{ ...explained, path: issue.path.map((step) => (typeof step === "number" ? step : String(step))) }]
      : [];
  });
  const common = problemsOf(schema, new z.ZodError(issues.filter((issue) => !explain(issue))));
  return [...own, ...common].map((problem) => ({ ...problem, path: [...root, ...problem.path] }));
}
