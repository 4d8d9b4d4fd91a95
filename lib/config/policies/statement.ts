import { TAG } from "../../api/names.ts";

export type Condition = Record<string, Record<string, string | string[]>>;

export interface Statement {
  Effect: "Allow" | "Deny";
  Action: string | string[];
  Resource: string | string[];
  Condition?: Condition;
}

/** What a role may do. `growing` lengthens with the clusters, so it goes into as many managed policies as it needs. */
export interface Permissions {
  fixed: Statement[];
  growing: Statement[];
}

export const MANAGED_POLICY_CHARACTERS = 6144;
/** IAM's default quota. */
export const MANAGED_POLICIES_PER_ROLE = 10;

export const SESSION_CLUSTER = `aws:PrincipalTag/${TAG.cluster}`;

export function allow(Action: string | string[], Resource: string | string[], Condition?: Condition): Statement {
  return { Effect: "Allow", Action, Resource, ...(Condition && { Condition }) };
}

export const documentOf = <Entry>(Statement: Entry[]): { Version: string; Statement: Entry[] } => ({
  Version: "2012-10-17",
  Statement,
});

/** Lets each session use only its own cluster's resources. Clusters with the same resources share a statement. */
export function perCluster(action: string, grants: { cluster: string; resources: string[] }[]): Statement[] {
  const statements: { resources: string[]; clusters: string[] }[] = [];
  for (const { cluster, resources } of grants.filter((grant) => grant.resources.length > 0)) {
    const shared = statements.find((known) => known.clusters.length < 25 && `${known.resources}` === `${resources}`);
    if (shared) shared.clusters.push(cluster);
    else statements.push({ resources, clusters: [cluster] });
  }
  return statements.map(({ resources, clusters }) =>
    allow(action, resources, { StringEquals: { [SESSION_CLUSTER]: clusters } }),
  );
}

const fits = (statements: Statement[]): boolean =>
  JSON.stringify(documentOf(statements)).length <= MANAGED_POLICY_CHARACTERS;

function divide(statement: Statement): Statement[] {
  const resources = [statement.Resource].flat();
  if (fits([statement]) || resources.length === 1) return [statement];
  const half = Math.ceil(resources.length / 2);
  return [resources.slice(0, half), resources.slice(half)].flatMap((Resource) => divide({ ...statement, Resource }));
}

/** In order, so that a cluster added at the end of the file moves no other's statement. */
export function packPolicies(statements: Statement[]): Statement[][] {
  const policies: Statement[][] = [];
  for (const statement of statements.flatMap(divide)) {
    const last = policies.at(-1);
    if (last && fits([...last, statement])) last.push(statement);
    else policies.push([statement]);
  }
  return policies;
}
