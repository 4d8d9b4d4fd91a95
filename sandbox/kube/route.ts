import type { KubeRequest } from "../../lib/kube/transport.ts";
import { type Resource, resourceAt } from "./resources.ts";

/** A request, in the terms of RBAC and of the audit log. */
export interface Call {
  verb: "get" | "list" | "watch" | "create" | "update" | "patch" | "delete" | "deletecollection";
  resource: Resource;
  namespace: string | undefined;
  name: string | undefined;
  subresource: string | undefined;
  query: URLSearchParams;
  metadataOnly: boolean;
}

const PATH =
  /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/?]+))?\/([^/?]+)(?:\/([^/?]+))?(?:\/([^/?]+))?(?:\?(.*))?$/;

/** Undefined for a path that names no kind that the server knows. */
export function callOf({ method, path, accept }: KubeRequest): Call | undefined {
  const [, core, named, namespace, plural = "", name, subresource, search] = PATH.exec(path) ?? [];
  const resource = resourceAt(core ?? named ?? "", plural);
  if (!resource || (namespace && !resource.namespaced) || (name && resource.namespaced && !namespace)) return undefined;

  const query = new URLSearchParams(search);
  const isWatch = ["true", "1"].includes(query.get("watch") ?? "");
  const verbs: Record<KubeRequest["method"], Call["verb"]> = {
    GET: name ? "get" : isWatch ? "watch" : "list",
    POST: "create",
    PUT: "update",
    PATCH: "patch",
    DELETE: name ? "delete" : "deletecollection",
  };
  return {
    verb: verbs[method],
    resource,
    namespace,
    name: name && decodeURIComponent(name),
    subresource,
    query,
    metadataOnly: accept?.includes("as=PartialObjectMetadata") ?? false,
  };
}
