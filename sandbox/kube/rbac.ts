import * as z from "zod";
import { resourceOf } from "./resources.ts";
import type { Call } from "./route.ts";
import type { Store } from "./store.ts";

const names = z.array(z.string());
const role = z.object({
  rules: z.array(z.object({ apiGroups: names, resources: names, verbs: names, resourceNames: names.optional() })),
});
const binding = z.object({
  roleRef: z.object({ kind: z.string(), name: z.string() }),
  subjects: z.array(z.object({ kind: z.string(), name: z.string() })),
});
type Grant = z.infer<typeof role>["rules"][number] & { namespace: string | undefined };

function grantsOf(store: Store, group: string): Grant[] {
  const bindings = ["ClusterRoleBinding", "RoleBinding"].flatMap((kind) => store.list(resourceOf(kind)));
  return bindings.flatMap((object) => {
    const { roleRef, subjects } = binding.parse(object);
    const { namespace } = object.metadata;
    const found = store.get(resourceOf(roleRef.kind), namespace, roleRef.name);
    if (!found || !subjects.some(({ kind, name }) => kind === "Group" && name === group)) return [];
    return role.parse(found).rules.map((rule) => ({ ...rule, namespace }));
  });
}

/** Whether the roles that are bound to a group allow a call. */
export function createAuthorizer(store: Store): (group: string, call: Call) => boolean {
  const known = new Map<string, Grant[]>();
  store.onChange(({ resource }) => {
    if (resource.group === "rbac.authorization.k8s.io") known.clear();
  });
  const has = (allowed: string[], value: string): boolean => allowed.includes(value) || allowed.includes("*");

  return (group, { verb, resource, subresource, namespace, name, query }) => {
    const grants = known.get(group) ?? grantsOf(store, group);
    known.set(group, grants);
    const path = subresource ? `${resource.plural}/${subresource}` : resource.plural;
    const named = name ?? /^metadata\.name=([^,]+)$/.exec(query.get("fieldSelector") ?? "")?.[1];
    return grants.some(
      (grant) =>
        has(grant.resources, path) &&
        has(grant.verbs, verb) &&
        has(grant.apiGroups, resource.group) &&
        (grant.namespace === undefined || grant.namespace === namespace) &&
        (!grant.resourceNames || (named !== undefined && grant.resourceNames.includes(named))),
    );
  };
}
