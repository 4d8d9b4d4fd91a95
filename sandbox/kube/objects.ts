import type { ObjectMeta } from "../../lib/api/common.ts";

export type Fields = Record<string, unknown>;

/** An object as it is stored. It is never changed in place, so it may be shared and cached. */
export interface ApiObject extends Fields {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const paths = new Map<string, string[]>();

/** The value at a dotted path, such as `spec.nodeName`. */
export function fieldAt(value: unknown, path: string): unknown {
  let current = value;
  const keys = paths.get(path) ?? path.split(".");
  paths.set(path, keys);
  for (const key of keys) current = isFields(current) ? current[key] : undefined;
  return current;
}

/** A copy with sorted keys and no null field, as the API server gives back a custom resource. */
export function canonical(value: Fields): Fields {
  const sorted: Fields = {};
  for (const key of Object.keys(value).sort()) {
    const field = value[key];
    if (field !== null && field !== undefined) sorted[key] = canonicalValue(field);
  }
  return sorted;
}

function canonicalValue(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  return isFields(value) ? canonical(value) : Object.values(value).map(canonicalValue);
}

/** Equality of JSON values, whatever the order of their keys. */
export function same(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => same(item, right[index]));
  }
  if (!isFields(left) || !isFields(right)) return false;
  for (const key in left) if (!same(left[key], right[key])) return false;
  for (const key in right) if (right[key] !== undefined && left[key] === undefined) return false;
  return true;
}

/** RFC 7386. It is the server's own, so that a mistake in Drover's copy cannot cancel itself out. */
export function merged(target: unknown, patch: Fields): Fields {
  const result: Fields = isFields(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = isFields(value) ? merged(result[key], value) : value;
  }
  return result;
}

const texts = new WeakMap<ApiObject, string>();

export function textOf(object: ApiObject): string {
  let text = texts.get(object);
  if (text === undefined) {
    text = JSON.stringify(object);
    texts.set(object, text);
  }
  return text;
}

/** Kubernetes keeps its own timestamps to the second. */
export const timestampAt = (epochMs: number): string => `${new Date(epochMs).toISOString().slice(0, 19)}Z`;
