import { isDeepStrictEqual } from "node:util";

export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether two values would be the same JSON, whatever the order of their keys. */
export function isSameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, i) => isSameJson(item, b[i]));
  if (isJsonObject(a) && isJsonObject(b)) return mergePatchBetween(a, b) === undefined;
  return isDeepStrictEqual(a, b);
}

/** The JSON merge patch (RFC 7386) that turns `before` into `after`, or nothing when they are the same. */
export function mergePatchBetween(before: JsonObject, after: JsonObject): JsonObject | undefined {
  let patch: JsonObject | undefined;
  const set = (key: string, value: unknown): void => {
    patch ??= {};
    patch[key] = value;
  };
  for (const [key, was] of Object.entries(before)) {
    if (was !== undefined && own(after, key) === undefined) set(key, null);
  }
  for (const [key, wanted] of Object.entries(after)) {
    const was = own(before, key);
    if (wanted === undefined || wanted === was) continue;
    if (isJsonObject(was) && isJsonObject(wanted)) {
      const inner = mergePatchBetween(was, wanted);
      if (inner) set(key, inner);
    } else if (!isSameJson(was, wanted)) set(key, wanted);
  }
  return patch;
}

// A label may be called `constructor`.
function own(object: JsonObject, key: string): unknown {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}
