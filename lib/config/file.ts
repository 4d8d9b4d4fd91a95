import { closeSync, openSync, readSync } from "node:fs";
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, visit } from "yaml";
import { z } from "zod";
import { checkConfig } from "./check.ts";
import { LIMITS } from "./limits.ts";
import { ConfigError, type Path, type Problem, schemasAt } from "./problems.ts";
import { configSchema, type DroverConfig } from "./schema.ts";

/** Far more than 500 clusters that share anchors need, and far less than a file of nested aliases expands to. */
const MAX_VALUES = 200_000;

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

const refuse = (file: string, message: string, remedy: string, at?: Partial<Problem>): ConfigError =>
  new ConfigError([{ file, path: [], message, remedy, ...at }]);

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
    const { code } = z.object({ code: z.string() }).parse(error);
    const why = { ENOENT: "there is no such file", EISDIR: "is a folder" }[code] ?? `cannot be read (${code})`;
    throw refuse(file, why, "give the path of a drover.yaml");
  }
  if (size > LIMITS.fileBytes) {
    throw refuse(file, `is past the limit of ${LIMITS.fileBytes / 2 ** 20} MiB`, "use anchors for what clusters share");
  }
  return buffer.subarray(0, size);
}

/** Windows PowerShell's `>` writes UTF-16. The decoder drops the byte order mark. */
function decode(bytes: Buffer): string {
  const mark = bytes.subarray(0, 2).toString("hex");
  return new TextDecoder({ fffe: "utf-16le", feff: "utf-16be" }[mark] ?? "utf-8").decode(bytes);
}

/** Where a field is written, or else the nearest thing around it that is. */
function offsetOf(document: Document, node: unknown, [step, ...rest]: Path): number | undefined {
  const target = isAlias(node) ? node.resolve(document) : node;
  if (step === undefined) return undefined;
  if (isSeq(target) && typeof step === "number") {
    const item = target.items[step];
    return offsetOf(document, item, rest) ?? (isNode(item) ? item.range?.[0] : undefined);
  }
  if (!isMap(target)) return undefined;
  const pairWith = (name: string) => target.items.find(({ key }) => isScalar(key) && key.source === name);
  const pair = pairWith(String(step));
  if (pair) return offsetOf(document, pair.value, rest) ?? (isNode(pair.key) ? pair.key.range?.[0] : undefined);
  const merged = pairWith("<<")?.value;
  return (isSeq(merged) ? merged.items : [merged])
    .map((source) => offsetOf(document, source, [step, ...rest]))
    .find((offset) => offset !== undefined);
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

/** What comes along when YAML is copied from a page. The parser's own errors for these do not name the cause. */
const PASTED: [RegExp, string, string][] = [
  [/^[^#"'\n]*?[\u00a0\u2007\u202f]/m, "has a no-break space", "type an ordinary space in its place"],
  [/^`(?=``)/m, "has a Markdown code fence", "remove the lines that start with ```"],
];

const SYNTAX_REMEDIES: Record<string, string> = {
  TAB_AS_INDENT: "indent with spaces",
  DUPLICATE_KEY: "keep one of the two",
  BAD_ALIAS: 'put text that starts with * in quotes, as in "*,volume"',
};

/** Throws a ConfigError whose problems have their file and line. */
export function parseConfig(text: string, file: string): DroverConfig {
  const lines = new LineCounter();
  const at = (offset = 0): Partial<Problem> => ({
    line: lines.linePos(offset).line,
    column: lines.linePos(offset).col,
  });
  const options = { lineCounter: lines, merge: true, prettyErrors: false, logLevel: "error" } as const;
  const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const documents = [...parseAllDocuments(source, options)];

  for (const [pattern, message, remedy] of PASTED) {
    const found = pattern.exec(source);
    if (found) throw refuse(file, message, remedy, at(found.index + found[0].length - 1));
  }

  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) throw refuse(file, error.message, SYNTAX_REMEDIES[error.code] ?? "correct the YAML", at(error.pos[0]));
  if (documents.some(({ contents }) => isMap(contents) && contents.has("apiVersion"))) {
    const remedy = "check it with `kubectl apply --dry-run=server -f`";
    throw refuse(file, "holds Kubernetes resources, not Drover's configuration", remedy, at());
  }
  const [document, second] = documents.filter(({ contents }) => !(isScalar(contents) && contents.value === null));
  if (!document) throw refuse(file, "is empty", "it needs account, region and clusters", { line: 1, column: 1 });
  if (second) throw refuse(file, "has a second document", "keep one", at(second.range[0]));

  const anchors = new Set<string | undefined>();
  visit(document, {
    Node(_, node) {
      if (!isAlias(node)) anchors.add(node.anchor);
      else if (!anchors.has(node.source)) {
        throw refuse(
          file,
          "this alias has no anchor above it",
          `define one, or ${SYNTAX_REMEDIES.BAD_ALIAS}`,
          at(node.range?.[0]),
        );
      }
    },
  });

  let data: unknown;
  try {
    data = plainData(document);
  } catch (cause) {
    throw refuse(file, cause instanceof Error ? cause.message : String(cause), "simplify its anchors and merges", at());
  }
  try {
    checkConfig(data);
  } catch (cause) {
    if (!(cause instanceof ConfigError)) throw cause;
    const located = cause.problems.map((problem) => ({
      ...problem,
      file,
      ...at(offsetOf(document, document.contents, problem.path) ?? document.contents?.range[0]),
    }));
    throw new ConfigError(located.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)));
  }
  return configSchema.parse(data);
}

export function readConfig(file: string): DroverConfig {
  return parseConfig(decode(readBytes(file)), file);
}
