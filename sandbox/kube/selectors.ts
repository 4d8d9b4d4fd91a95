import { labelValue, qualifiedName, type Selector } from "../../lib/api/common.ts";
import { type ApiObject, fieldAt } from "./objects.ts";
import type { Resource } from "./resources.ts";
import { badRequest } from "./status.ts";

export type Filter = (object: ApiObject) => boolean;
type Requirement = NonNullable<Selector["matchExpressions"]>[number];

function meets({ metadata }: ApiObject, { key, operator, values }: Requirement): boolean {
  const value = metadata.labels?.[key];
  const found = value !== undefined && (!operator.endsWith("In") || (values ?? []).includes(value));
  return found === (operator === "In" || operator === "Exists");
}

export function selects(selector: Selector, object: ApiObject): boolean {
  const labels = Object.entries(selector.matchLabels ?? {});
  return (
    labels.every(([key, value]) => object.metadata.labels?.[key] === value) &&
    (selector.matchExpressions ?? []).every((requirement) => meets(object, requirement))
  );
}

const TERM = /^\s*(!?)\s*([^\s!=(),]+)\s*(?:(==?|!=)\s*(\S*)|\s(in|notin)\s*\(([^)]*)\))?\s*$/;

function requirementOf(term: string): Requirement {
  const [, absent, key = "", comparison, value, membership, list] = TERM.exec(term) ?? [];
  const values = (list?.split(",") ?? [value ?? ""]).map((item) => item.trim());
  if (!qualifiedName.safeParse(key).success || values.some((item) => !labelValue.safeParse(item).success)) {
    throw badRequest(`unable to parse requirement: ${term}`);
  }
  if (!comparison && !membership) return { key, operator: absent ? "DoesNotExist" : "Exists" };
  return { key, operator: comparison === "!=" || membership === "notin" ? "NotIn" : "In", values };
}

function fieldFilterOf(resource: Resource, term: string): Filter {
  const [, path = "", comparison, value] = /^([^!=]+)(==?|!=)(.*)$/.exec(term) ?? [];
  if (!["metadata.name", "metadata.namespace", ...(resource.fields ?? [])].includes(path)) {
    throw badRequest(`field label not supported: ${path}`);
  }
  return (object) => (String(fieldAt(object, path) ?? "") === value) === (comparison !== "!=");
}

/** What the `labelSelector` and `fieldSelector` of a query let through. */
export function filterOf(resource: Resource, query: URLSearchParams): Filter {
  const termsOf = (name: string): string[] => (query.get(name) ?? "").split(/,(?![^(]*\))/).filter(Boolean);
  const requirements = termsOf("labelSelector").map(requirementOf);
  const fields = termsOf("fieldSelector").map((term) => fieldFilterOf(resource, term));
  return (object) => requirements.every((each) => meets(object, each)) && fields.every((each) => each(object));
}
