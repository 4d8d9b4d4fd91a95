import { distance } from "fastest-levenshtein";
import * as z from "zod";

export type Path = (string | number)[];

export interface Problem {
  path: Path;
  /** What is wrong. It never quotes a value that could be a secret pasted into the wrong place. */
  message: string;
  remedy: string;
  file?: string;
  line?: number;
  column?: number;
}

export function fieldOf(path: Path): string {
  return path.map((step, i) => (typeof step === "number" ? `[${step}]` : i === 0 ? step : `.${step}`)).join("");
}

export function formatProblem({ file, line, column, path, message, remedy }: Problem): string {
  const where = [file, line, column].filter((part) => part !== undefined).join(":");
  return `${[where, fieldOf(path), message].filter(Boolean).join(": ")}; ${remedy}`;
}

export class ConfigError extends Error {
  override readonly name = "ConfigError";
  readonly problems: Problem[];

  constructor(problems: Problem[]) {
    super(problems.map(formatProblem).join("\n"));
    this.problems = problems;
  }
}

export function closest(word: string, candidates: string[]): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, "");
  const [best] = candidates
    .map((candidate) => ({ candidate, edits: distance(plain(word), plain(candidate)) }))
    .filter(
      ({ candidate, edits }) => edits <= Math.max(2, candidate.length / 3) || plain(candidate).startsWith(plain(word)),
    )
    .sort((a, b) => a.edits - b.edits);
  return best?.candidate;
}

/** The schemas that may apply at a path: more than one below a union. */
export function schemasAt(schema: z.core.$ZodType, path: Path): z.core.$ZodType[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return schemasAt(schema.unwrap(), path);
  }
  if (schema instanceof z.ZodUnion) return schema.options.flatMap((option) => schemasAt(option, path));
  const [step, ...rest] = path;
  if (step === undefined) return [schema];
  if (schema instanceof z.ZodArray && typeof step === "number") return schemasAt(schema.element, rest);
  if (schema instanceof z.ZodObject && Object.hasOwn(schema.shape, step)) return schemasAt(schema.shape[step], rest);
  return [];
}

/** More than this in one mapping, and it is some other file. */
const MAX_UNKNOWN_KEYS = 20;

const KINDS: Record<string, string> = {
  string: "text",
  array: "a list",
  object: "a mapping",
  record: "a mapping",
  boolean: "true or false",
};

const isWrongKind = (issue: z.core.$ZodIssue | undefined): issue is z.core.$ZodIssueInvalidType =>
  issue?.code === "invalid_type" && issue.path.length === 0;

function explain(schema: z.ZodType, issue: z.core.$ZodIssue, parent: Path): Problem[] {
  const path = [...parent, ...issue.path.map((step) => (typeof step === "number" ? step : String(step)))];
  const one = (message: string, remedy: string): Problem[] => [{ path, message, remedy }];
  const fieldsAt = (at: Path): Record<string, z.ZodType> =>
    schemasAt(schema, at).find((found) => found instanceof z.ZodObject)?.shape ?? {};
  const missing = (): Problem[] => {
    const description = fieldsAt(path.slice(0, -1))[String(path.at(-1))]?.description;
    return one("is missing", description ? `add it. ${description}` : "add it");
  };

  switch (issue.code) {
    case "unrecognized_keys":
      return issue.keys.slice(0, MAX_UNKNOWN_KEYS).map((key) => {
        const known = Object.keys(fieldsAt(path));
        const meant = closest(key, known);
        const remedy = meant ? `did you mean "${meant}"?` : `remove it, or use one of ${known.join(", ")}`;
        return { path: [...path, key], message: "unknown field", remedy };
      });
    case "invalid_union": {
      const meant = issue.errors.find(([first]) => !isWrongKind(first));
      if (meant) return meant.flatMap((inner) => explain(schema, inner, path));
      if (issue.input === undefined) return missing();
      const kinds = issue.errors.map(([first]) =>
        isWrongKind(first) ? (KINDS[first.expected] ?? first.expected) : "",
      );
      return one("has the wrong type", `write ${kinds.join(" or ")}`);
    }
    case "invalid_type":
      if (issue.input === undefined) return missing();
      return one("has the wrong type", `write ${KINDS[issue.expected] ?? issue.expected}`);
    case "invalid_value":
      return one("is not an allowed value", `use one of ${issue.values.join(", ")}`);
    case "too_small":
      return one("is empty", `list at least ${issue.minimum}`);
    case "too_big":
      return one(`is past the limit of ${issue.maximum} items`, "list fewer");
    default:
      return one("is not valid", issue.message);
  }
}

export function problemsOf(schema: z.ZodType, error: z.ZodError): Problem[] {
  const problems = error.issues.flatMap((issue) => explain(schema, issue, []));
  // A misspelt key is one mistake, though it also leaves a field missing.
  const isMisspelt = ({ path }: Problem): boolean =>
    problems.some(
      (other) =>
        other.remedy === `did you mean "${path.at(-1)}"?` &&
        fieldOf(other.path.slice(0, -1)) === fieldOf(path.slice(0, -1)),
    );
  return problems.filter((problem) => problem.message !== "is missing" || !isMisspelt(problem));
}
