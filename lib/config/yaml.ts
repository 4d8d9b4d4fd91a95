import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseAllDocuments,
  visit,
} from "yaml";
import { LIMITS } from "./limits.ts";
import { ConfigError, type Path, type Problem } from "./problems.ts";

type Position = Pick<Problem, "line" | "column">;
/** What each alias stands for. */
type Targets = Map<Node, Node>;

export const refuse = (file: string, message: string, remedy: string, at?: Position): ConfigError =>
  new ConfigError([{ file, path: [], message, remedy, ...at }]);

/** Where a field is written, or else the nearest thing around it that is. */
function offsetOf(targets: Targets, node: unknown, [step, ...rest]: Path): number | undefined {
  const target = isAlias(node) ? targets.get(node) : node;
  if (step === undefined) return undefined;
  if (isSeq(target) && typeof step === "number") {
    const item = target.items[step];
    return offsetOf(targets, item, rest) ?? (isNode(item) ? item.range?.[0] : undefined);
  }
  if (!isMap(target)) return undefined;
  const pairWith = (name: string) => target.items.find(({ key }) => isScalar(key) && key.source === name);
  const pair = pairWith(String(step));
  if (pair) return offsetOf(targets, pair.value, rest) ?? (isNode(pair.key) ? pair.key.range?.[0] : undefined);
  const merged = pairWith("<<")?.value;
  return (isSeq(merged) ? merged.items : [merged])
    .map((source) => offsetOf(targets, source, [step, ...rest]))
    .find((offset) => offset !== undefined);
}

/** What comes along when YAML is copied from a page. The parser's own errors for these do not name the cause. */
const PASTED: [RegExp, string, string][] = [
  [/^[^#"'\n]*?[\u00a0\u2007\u202f]/m, "has a no-break space", "type an ordinary space in its place"],
  [/^`(?=``)/m, "has a Markdown code fence", "remove the lines that start with ```"],
];

const SYNTAX_REMEDIES: Record<string, string> = {
  TAB_AS_INDENT: "indent with spaces",
  BAD_ALIAS: 'put text that starts with * in quotes, as in "*,volume"',
};

/** The library finds an alias's anchor and a repeated key by searching each time, which takes minutes in a large file. */
function resolveNames(document: Document, fail: (node: Node, message: string, remedy: string) => never): Targets {
  const anchors = new Map<string | undefined, Node>();
  const targets: Targets = new Map();
  let count = 0;
  visit(document, {
    Node(_, node) {
      if ((isAlias(node) || node.anchor) && ++count > LIMITS.aliases) {
        fail(node, `is past the limit of ${LIMITS.aliases} anchors and aliases`, "merge one mapping with <<");
      }
      if (isAlias(node)) {
        const remedy = `define one, or ${SYNTAX_REMEDIES.BAD_ALIAS}`;
        targets.set(node, anchors.get(node.source) ?? fail(node, "this alias has no anchor above it", remedy));
      } else anchors.set(node.anchor, node);

      const seen = new Set<unknown>();
      for (const { key } of isMap(node) ? node.items : []) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) fail(key, `${key.source} is set twice`, "keep one of the two");
        seen.add(key.value);
      }
    },
  });
  return targets;
}

export interface YamlDocument {
  document: Document;
  start: Position;
  positionOf(path: Path): Position;
}

/** The file's documents that are not empty. Throws a ConfigError for the first mistake of syntax. */
export function readDocuments(text: string, file: string): YamlDocument[] {
  const lines = new LineCounter();
  const at = (offset = 0): Position => ({ line: lines.linePos(offset).line, column: lines.linePos(offset).col });
  const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const documents = [
    ...parseAllDocuments(source, {
      lineCounter: lines,
      merge: true,
      uniqueKeys: false,
      prettyErrors: false,
      logLevel: "error",
    }),
  ];

  for (const [pattern, message, remedy] of PASTED) {
    const found = pattern.exec(source);
    if (found) throw refuse(file, message, remedy, at(found.index + found[0].length - 1));
  }
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) throw refuse(file, error.message, SYNTAX_REMEDIES[error.code] ?? "correct the YAML", at(error.pos[0]));

  return documents
    .filter(({ contents }) => !(isScalar(contents) && contents.value === null))
    .map((document) => {
      const targets = resolveNames(document, (node, message, remedy) => {
        throw refuse(file, message, remedy, at(node.range?.[0]));
      });
      const { contents, range } = document;
      const positionOf = (path: Path): Position => at(offsetOf(targets, contents, path) ?? contents?.range[0]);
      return { document, start: at(range[0]), positionOf };
    });
}

export const isResource = ({ document: { contents } }: YamlDocument): boolean =>
  isMap(contents) && (contents.has("apiVersion") || contents.has("kind"));

/** The one document of a drover.yaml. */
export function readYaml(text: string, file: string): YamlDocument {
  const documents = readDocuments(text, file);
  const top = { line: 1, column: 1 };
  if (documents.some(isResource)) {
    throw refuse(file, "holds Kubernetes resources, not Drover's configuration", "give the path of a drover.yaml", top);
  }
  const [first, second] = documents;
  if (!first) throw refuse(file, "is empty", "it needs account, region and clusters", top);
  if (second) throw refuse(file, "has a second document", "keep one", second.start);
  return first;
}
