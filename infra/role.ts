import { CfnManagedPolicy, CfnRole } from "aws-cdk-lib/aws-iam";
import { Validations } from "aws-cdk-lib/core";
import type { Construct } from "constructs";
import { type Installation, iamArn, type Place, roleNameOf } from "../lib/config/installation.ts";
import { documentOf, type Permissions, packPolicies } from "../lib/config/policies/statement.ts";

export interface RoleSpec extends Permissions {
  installation: Installation;
  place: Place;
  purpose: string;
  trust: object;
  /** Why its resources have wildcards, for cdk-nag. */
  wildcards?: string;
}

export function acknowledge(scope: Construct, rule: string, reason: string): void {
  Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
}

/** A role with a stable name. Nothing adds to its policies, so these are all that it can do. */
export function createRole(scope: Construct, spec: RoleSpec): CfnRole {
  const { installation, place, purpose, fixed } = spec;
  const policies = packPolicies(spec.growing).map(
    (statements, i) =>
      new CfnManagedPolicy(scope, `Policy-${purpose}-${i}`, { policyDocument: documentOf(statements) }),
  );
  const role = new CfnRole(scope, `Role-${purpose}`, {
    roleName: roleNameOf(installation.name, place, purpose),
    assumeRolePolicyDocument: documentOf([spec.trust]),
    permissionsBoundary: installation.permissionsBoundary && iamArn(place, "policy", installation.permissionsBoundary),
    policies: fixed.length > 0 ? [{ policyName: purpose, policyDocument: documentOf(fixed) }] : undefined,
    managedPolicyArns: policies.length > 0 ? policies.map((policy) => policy.ref) : undefined,
  });
  if (spec.wildcards) acknowledge(role, "IAM5", spec.wildcards);
  return role;
}
