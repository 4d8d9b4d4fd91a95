import type * as z from "zod";
import type { KubeObject } from "../api/common.ts";

/** An annotation that holds JSON. One that someone has garbled reads as absent. */
export function jsonAnnotation<T>({ metadata }: KubeObject, key: string, schema: z.ZodType<T>): T | undefined {
  const text = metadata.annotations?.[key];
  try {
    return text === undefined ? undefined : schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
