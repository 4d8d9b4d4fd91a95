import * as z from "zod";

const parsers = new WeakMap<z.ZodType, z.ZodType>();

/** The same schema with a generated fast path, for what is parsed by the thousand. It is made at the first use. */
export function compiled<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const parser = parsers.get(schema) ?? z.compile(schema);
  parsers.set(schema, parser);
  return parser as z.ZodType<T>;
}
