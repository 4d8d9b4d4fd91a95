import type { Cloud } from "./cloud.ts";
import { awsError } from "./errors.ts";

export type Pager = <Item>(
  items: Item[],
  idOf: (item: Item) => string,
  size: number | undefined,
  token: string | undefined,
) => { items: Item[]; next?: string };

/** Pages are in the order of ids, which says nothing of age. A token is the last id given, so a change skips nothing. */
export function createPager(cloud: Cloud, stream: string): Pager {
  const random = cloud.random(`${stream} pages`);
  return (items, idOf, size, token) => {
    const [, previous, after = ""] = /^(full|empty):(.*)$/s.exec(token ?? "full:") ?? [];
    if (!previous) throw awsError("InvalidNextToken", "The pagination token is not valid");
    const rest = items.filter((item) => idOf(item) > after).sort((a, b) => (idOf(a) < idOf(b) ? -1 : 1));
    if (size === undefined) return { items: rest };
    if (previous === "full" && cloud.behaviour.emptyPages && random.chance(0.2)) {
      return { items: [], next: `empty:${after}` };
    }
    const last = rest.length > size ? rest[size - 1] : undefined;
    return { items: rest.slice(0, size), next: last === undefined ? undefined : `full:${idOf(last)}` };
  };
}
