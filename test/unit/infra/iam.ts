import { runSimulation } from "@cloud-copilot/iam-simulate";

export const prefixed = (prefix, tags = {}) =>
  Object.fromEntries(Object.entries(tags).map(([key, value]) => [`${prefix}/${key}`, value]));

/**
 * Asks the policy simulator whether a role of the deployment may do something. `resourcePolicy` is needed across
 * accounts; a role's trust policy is found by itself. A request that the simulator cannot make sense of throws, so
 * that a typing error is never taken for a refusal.
 */
export async function isAllowed(deployment, { role, tags, action, resource = "*", context = {}, ...request }) {
  const roleAt = (arn) => deployment.roles.find((candidate) => candidate.arn === arn);
  const policies = request.policies ?? roleAt(role).policies;
  const account = role.split(":")[4];
  const outcome = await runSimulation(
    {
      request: {
        principal: role,
        action,
        resource: { resource, accountId: resource.split(":")[4] || account },
        contextVariables: { "aws:PrincipalArn": role, ...prefixed("aws:PrincipalTag", tags), ...context },
      },
      identityPolicies: policies.map((policy, i) => ({ name: `${i}`, policy })),
      resourcePolicy: action.startsWith("sts:") ? roleAt(resource).trustPolicy : request.resourcePolicy,
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  if (outcome.resultType !== "single") throw new Error(`${action} on ${resource}: ${JSON.stringify(outcome.errors)}`);
  return outcome.overallResult === "Allowed";
}
