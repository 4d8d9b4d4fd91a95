import { closeSync, openSync, readSync } from "node:fs";
import { type Document, visit } from "yaml";
import * as z from "zod";
import { checkConfig } from "./check.ts";
import { LIMITS } from "./limits.ts";
import { ConfigError, type Path, schemasAt } from "./problems.ts";
import { configSchema, type DroverConfig } from "./schema.ts";
import { readYaml, refuse } from "./yaml.ts";

/** Far more than 500 clusters that share anchors need, and far less than a file of nested aliases expands to. */
const MAX_VALUES = 200_000;

type Check = (data: unknown) => unknown;

/** A number or a boolean as it was typed, until the schema says whether the field is text. */
class Typed {
  readonly source: string;
  readonly value: unknown;

  constructor(source: string, value: unknown) {
    this.source = source;
    this.value = value;
  }

  toString(): string {
    return this.source;
  }
}

export function whyUnreadable(error: unknown): string {
  const { code } = z.object({ code: z.string() }).parse(error);
  return { ENOENT: "there is no such file", EISDIR: "is a folder" }[code] ?? `cannot be read (${code})`;
}

/** Reads no more than the limit, whatever the file is. */
function readBytes(file: string): Buffer {
  const buffer = Buffer.alloc(LIMITS.fileBytes + 1);
  let size = 0;
  try {
    const descriptor = openSync(file, "r");
    try {
      for (let read = -1; read !== 0 && size < buffer.length; size += read) {
        read = readSync(descriptor, buffer, size, buffer.length - size, null);
      }
    } finally {
      closeSync(descriptor);
    }
  } catch (error) {
    throw refuse(file, whyUnreadable(error), "give the path of a drover.yaml");
  }
  requireConfigSize(file, size);
  return buffer.subarray(0, size);
}

export function requireConfigSize(file: string, bytes: number): void {
  if (bytes <= LIMITS.fileBytes) return;
  throw refuse(file, `is past the limit of ${LIMITS.fileBytes / 2 ** 20} MiB`, "use anchors for what clusters share");
}

/** Windows PowerShell's `>` writes UTF-16. The decoder drops the byte order mark. */
export function decode(bytes: Buffer): string {
  const mark = bytes.subarray(0, 2).toString("hex");
  return new TextDecoder({ fffe: "utf-16le", feff: "utf-16be" }[mark] ?? "utf-8").decode(bytes);
}

/** YAML reads 012345678901 as a number, and drops its zero. Where the schema wants text, what was typed counts. */
function plainData(document: Document): unknown {
  visit(document, {
    Scalar(key, scalar) {
      const isTyped = typeof scalar.value === "number" || typeof scalar.value === "boolean";
      if (isTyped && key !== "key") scalar.value = new Typed(scalar.source ?? "", scalar.value);
    },
  });
  let budget = MAX_VALUES;
  function settle(value: unknown, path: Path): unknown {
    if (--budget < 0 || path.length > 32) throw new Error("its aliases expand without end, or it is nested too deeply");
    if (value instanceof Typed) {
      return schemasAt(configSchema, path).some((schema) => schema instanceof z.ZodString) ? value.source : value.value;
    }
    if (Array.isArray(value)) return value.map((item, i) => settle(item, [...path, i]));
    if (typeof value !== "object" || value === null) return value;
    const isKnown = (key: string): boolean => schemasAt(configSchema, [...path, key]).length > 0;
    return Object.fromEntries(
      Object.entries(value)
        // A top-level x- key is a place for anchors, and a field with nothing after its colon is absent.
        .filter(([key, item]) => !(path.length === 0 && key.startsWith("x-")) && !(item === null && isKnown(key)))
        .map(([key, item]) => [key, settle(item, [...path, key])]),
    );
  }
  return settle(document.toJS({ maxAliasCount: MAX_VALUES }), []);
}

/** Throws a ConfigError whose problems have their file and line, as do those that `check` throws. */
export function parseConfig(text: string, file: string, check: Check = checkConfig): DroverConfig {
  const { document, positionOf } = readYaml(text, file);
  let data: unknown;
  try {
    data = plainData(document);
  } catch (cause) {
    throw refuse(
      file,
      cause instanceof Error ? cause.message : String(cause),
      "simplify its anchors and merges",
      positionOf([]),
    );
  }
  try {
    check(data);
  } catch (cause) {
    if (!(cause instanceof ConfigError)) throw cause;
    const located = cause.problems.map((problem) => ({
      ...problem,
      file,
      ...positionOf(problem.path),
    }));
    throw new ConfigError(located.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)));
  }
  return configSchema.parse(data);
}

export function readConfig(file: string, check?: Check): DroverConfig {
  return parseConfig(decode(readBytes(file)), file, check);
}
