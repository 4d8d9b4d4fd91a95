import { Environment } from "@marcbachmann/cel-js";
import { qualifiedName } from "../../api/common.ts";
import type { Path, Problem } from "../../config/problems.ts";
import { isJsonObject } from "../../kube/merge-patch.ts";
import type { SchemaNode } from "./schemas.ts";

export interface Place {
  path: Path;
  value: unknown;
  schema: SchemaNode;
}

/** Every value that the schema describes, parents first. */
export function* placesIn(value: unknown, schema: SchemaNode, path: Path = []): Generator<Place> {
  yield { path, value, schema };
  if (Array.isArray(value) && schema.items) {
    for (const [i, item] of value.entries()) yield* placesIn(item, schema.items, [...path, i]);
  }
  if (!isJsonObject(value)) return;
  for (const [key, inner] of Object.entries(schema.properties ?? {})) {
    if (value[key] !== undefined) yield* placesIn(value[key], inner, [...path, key]);
  }
}

const environment = new Environment({
  homogeneousAggregateLiterals: false,
  enableOptionalTypes: true,
}).registerVariable("self", "dyn");
const programs = new Map<string, (context: { self: unknown }) => unknown>();

/** CEL tells an int from a double, and the schemas have only ints. */
function forCel(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(forCel);
  if (!isJsonObject(value)) return Number.isInteger(value) ? BigInt(Number(value)) : value;
  return new Map(Object.entries(value).flatMap(([key, item]) => (item === undefined ? [] : [[key, forCel(item)]])));
}

/** Whether a rule holds of a new object. */
function holds(rule: string, self: unknown): boolean {
  if (rule.includes("oldSelf")) return true;
  // Kubernetes' own library of formats is not part of CEL.
  if (rule.includes("format.qualifiedName()")) {
    return Object.keys(isJsonObject(self) ? self : {}).every((key) => qualifiedName.safeParse(key).success);
  }
  const program = programs.get(rule) ?? environment.parse(rule);
  programs.set(rule, program);
  return program({ self: forCel(self) }) === true;
}

/** What the API server checks beyond types: the CRD's CEL rules, and the keys of its lists. The value has its defaults. */
export function ruleProblems({ path, value, schema }: Place): Problem[] {
  const broken = (schema["x-kubernetes-validations"] ?? []).filter(({ rule }) => !holds(rule, value));
  const keys = schema["x-kubernetes-list-map-keys"];
  const ids = keys && Array.isArray(value) ? value.map((item) => JSON.stringify(keys.map((key) => item[key]))) : [];
  return [
    ...broken.map(({ message }) => ({ path, message: "is not valid", remedy: message })),
    ...ids.flatMap((id, i) =>
      ids.indexOf(id) < i
        ? [
            {
              path: [...path, i],
              message: `repeats the ${keys?.join(" and ")} of an earlier item`,
              remedy: "keep one of the two",
            },
          ]
        : [],
    ),
  ];
}
