import * as z from "zod";
import { awsError } from "../errors.ts";
import type { Pager } from "../pages.ts";
import { wildcardMatcher } from "../wildcard.ts";

export const ids = z.array(z.string()).optional();

/** What every Describe call takes. */
export const query = z.strictObject({
  Filters: z.array(z.strictObject({ Name: z.string(), Values: z.array(z.string()) })).optional(),
  MaxResults: z.number().optional(),
  NextToken: z.string().optional(),
});
type Query = z.infer<typeof query>;

/** How one kind of resource is searched. */
export interface Kind<Item> {
  idOf(item: Item): string;
  tagsOf?(item: Item): Record<string, string>;
  filters: Record<string, (item: Item) => string | undefined>;
  /** Refuses ids that were asked for by name and do not exist. */
  missing(ids: string[]): Error;
  /** The least and the most that `MaxResults` may be. */
  pageSizes: [number, number];
  /** For a kind that is paged even unasked. */
  defaultPageSize?: number;
}

function valuesReader<Item>(kind: Kind<Item>, name: string): (item: Item) => (string | undefined)[] {
  const { tagsOf } = kind;
  if (tagsOf && name === "tag-key") return (item) => Object.keys(tagsOf(item));
  if (tagsOf && name.startsWith("tag:")) {
    const key = name.slice("tag:".length);
    return (item) => (Object.hasOwn(tagsOf(item), key) ? [tagsOf(item)[key]] : []);
  }
  const read = Object.hasOwn(kind.filters, name) ? kind.filters[name] : undefined;
  if (!read) throw awsError("InvalidParameterValue", `The filter '${name}' is invalid`);
  return (item) => [read(item)];
}

function matcherOf<Item>(kind: Kind<Item>, filters: Query["Filters"] = []): (item: Item) => boolean {
  if (filters.reduce((count, { Values }) => count + Values.length, 0) > 200) {
    throw awsError("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200");
  }
  const tests = filters.map(({ Name, Values }) => {
    if (Values.length === 0) throw awsError("InvalidParameterValue", `The filter '${Name}' has no value`);
    const valuesOf = valuesReader(kind, Name);
    const matchers = Values.map(wildcardMatcher);
    return (item: Item) => valuesOf(item).some((value) => value !== undefined && matchers.some((test) => test(value)));
  });
  return (item) => tests.every((test) => test(item));
}

/** An empty list of ids is no list: it selects everything. One unknown id fails the call, where a filter omits it. */
export function search<Item>(
  pageOf: Pager,
  kind: Kind<Item>,
  items: Item[],
  { Filters, MaxResults, NextToken }: Query,
  named: string[] = [],
): { items: Item[]; next?: string } {
  const matches = matcherOf(kind, Filters);
  const [least, most] = kind.pageSizes;
  if (MaxResults !== undefined && (MaxResults < least || MaxResults > most)) {
    throw awsError("InvalidParameterValue", `maxResults must be from ${least} to ${most}`);
  }
  if (named.length === 0)
    return pageOf(items.filter(matches), kind.idOf, MaxResults ?? kind.defaultPageSize, NextToken);

  if (MaxResults !== undefined) throw awsError("InvalidParameterCombination", "Ids cannot be used with maxResults");
  const missing = new Set(named);
  const found = items.filter((item) => missing.delete(kind.idOf(item)));
  if (missing.size > 0) throw kind.missing([...missing]);
  return { items: found.filter(matches) };
}

/** EC2 tells an id that cannot be one from an id that it does not know. */
export function notFound(code: string, prefix: string): (ids: string[]) => Error {
  const wellFormed = new RegExp(`^${prefix}-([0-9a-f]{8}|[0-9a-f]{17})$`);
  return (missing) => {
    const malformed = missing.find((id) => !wellFormed.test(id));
    if (malformed !== undefined) return awsError(`${code}.Malformed`, `Invalid id: "${malformed}"`);
    return awsError(`${code}.NotFound`, `The ID '${missing.join(", ")}' does not exist`);
  };
}
