import { fieldOf, type Path } from "../../config/problems.ts";
import { isJsonObject } from "../../kube/merge-patch.ts";
import type { Written } from "../resources/read.ts";

/** Something that the user must know of one field. It never quotes a value. */
export interface Note {
  file?: string;
  line?: number;
  object: string;
  field: string;
  message: string;
}

/** A place in another controller's object. Reading a value marks it as carried over, so what is left can be named. */
export interface Field {
  exists: boolean;
  at(...path: Path): Field;
  /** Leaves it unmarked. */
  peek(): unknown;
  /** Each is undefined for a value of another type, which stays unmarked. Empty text is absent. */
  text(): string | undefined;
  number(): number | undefined;
  flag(): boolean | undefined;
  items(): Field[];
  entries(): [string, Field][];
  /** Marks all of it, for what needs no counterpart and no word. */
  skip(): void;
  /** Names it, if it is there, as not carried over. */
  drop(why: string): void;
  /** Tells the user something, whether or not it is there. */
  advise(message: string): void;
}

export interface Source extends Pick<Written, "kind" | "locate"> {
  group: string;
  name: string;
  namespace?: string;
  label: string;
  root: Field;
  /** What was said of it, and a note for each value that nothing has read. */
  notes(): Note[];
}

const NOT_CARRIED = "not carried over";

// Templates such as Helm's put numbers and booleans in quotes.
const FLAGS = new Map<unknown, boolean>(
  [true, false].flatMap((flag) => [
    [flag, flag],
    [String(flag), flag],
  ]),
);
const numberIn = (value: unknown): number | undefined =>
  typeof value === "number" || (typeof value === "string" && /^\d{1,15}$/.test(value)) ? Number(value) : undefined;

export function sourceOf({ apiVersion, kind, object, locate }: Written): Source {
  const marked = new Set<string>();
  const said = new Map<string, [Path, string]>();
  const keyOf = (path: Path): string => JSON.stringify(path);
  const say = (path: Path, message: string): void => void said.set(keyOf(path) + message, [path, message]);

  function field(value: unknown, path: Path): Field {
    const take = <T>(taken: T | undefined): T | undefined => {
      if (taken !== undefined) marked.add(keyOf(path));
      return taken;
    };
    const child = (step: string | number): Field => {
      const inner = Array.isArray(value)
        ? value[Number(step)]
        : isJsonObject(value) && Object.hasOwn(value, step)
          ? value[step]
          : undefined;
      return field(inner, [...path, step]);
    };
    return {
      exists: value !== undefined,
      at: (step, ...rest) => (step === undefined ? field(value, path) : child(step).at(...rest)),
      peek: () => value,
      text: () => take(typeof value === "string" ? value : undefined) || undefined,
      number: () => take(numberIn(value)),
      flag: () => take(FLAGS.get(value)),
      items: () => (Array.isArray(value) ? value.map((_, i) => child(i)) : []),
      entries: () => (isJsonObject(value) ? Object.keys(value).map((key) => [key, child(key)]) : []),
      skip: () => void take(value),
      drop(why) {
        if (take(value) !== undefined) say(path, `${NOT_CARRIED}: ${why}`);
      },
      advise: (message) => say(path, message),
    };
  }

  function unread(value: unknown, path: Path): Path[] {
    if (marked.has(keyOf(path)) || value === "" || value === null) return [];
    if (isJsonObject(value)) return Object.entries(value).flatMap(([key, item]) => unread(item, [...path, key]));
    return Array.isArray(value) ? value.flatMap((item, i) => unread(item, [...path, i])) : [path];
  }

  const root = field(object, []);
  const name = root.at("metadata", "name").text() ?? "";
  const label = `${kind}/${name}`;
  const namespace = root.at("metadata", "namespace").peek();
  for (const key of ["apiVersion", "kind", "status"]) root.at(key).skip();
  return {
    kind,
    group: apiVersion.split("/")[0] ?? "",
    name,
    namespace: typeof namespace === "string" ? namespace : undefined,
    label,
    root,
    locate,
    notes: () =>
      [
        ...said.values(),
        ...unread(object, []).map((path): [Path, string] => [
          path,
          `${NOT_CARRIED}: Drover has no such field, or none of this type`,
        ]),
      ]
        .map(([path, message]) => ({
          file: locate(path).file,
          line: locate(path).line,
          object: label,
          field: fieldOf(path),
          message,
        }))
        .sort((a, b) => (a.line ?? 0) - (b.line ?? 0)),
  };
}

/** The first that is there, of the places where versions of an API have kept one thing. */
export const firstOf = (first: Field, ...others: Field[]): Field =>
  [first, ...others].find(({ exists }) => exists) ?? first;

/** An object that cannot be converted at all. */
export class Refusal extends Error {
  override readonly name = "Refusal";
}
