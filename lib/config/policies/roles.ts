import type { Cluster } from "../../api/cluster.ts";
import { arnOf, type Installation, type Member, PURPOSE, providersOf, roleArnOf } from "../installation.ts";
import { awsProviderPermissions } from "./aws-provider.ts";
import { allow, type Permissions, perCluster, type Statement } from "./statement.ts";

export interface AssumedRole extends Permissions {
  purpose: string;
  /** The functions that may assume it. */
  trusts: string[];
}

/** A secret's ARN ends in six characters that Secrets Manager chooses. */
function secretGrants(member: Member, secretOf: (entry: Cluster) => string | undefined): Permissions {
  const arnsOf = (secret: string | undefined): string[] => {
    if (secret === undefined) return [];
    return [secret.startsWith("arn:") ? secret : arnOf(member, "secretsmanager", `secret:${secret}-??????`)];
  };
  const grants = member.clusters.map(({ entry }) => ({ cluster: entry.name, resources: arnsOf(secretOf(entry)) }));
  const growing = perCluster("secretsmanager:GetSecretValue", grants);
  const regions = [...new Set(grants.flatMap(({ resources }) => resources.map((arn) => arn.split(":")[3] ?? "")))];
  const decrypt = allow(
    "kms:Decrypt",
    regions.map((region) => arnOf({ account: "*", region }, "kms", "key/*")),
    { StringEquals: { "kms:ViaService": regions.map((region) => `secretsmanager.${region}.amazonaws.com`) } },
  );
  return { fixed: growing.length > 0 ? [decrypt] : [], growing };
}

function kubernetesRole(installation: Installation, member: Member): AssumedRole {
  const secrets = secretGrants(member, ({ access }) => access.kubeconfigSecret);
  const clusters = member.clusters.map(({ entry: { name, access } }) => ({
    cluster: name,
    resources: access.eks ? [arnOf(member, "eks", `cluster/${access.eks.name}`)] : [],
  }));
  return {
    purpose: PURPOSE.kubernetes,
    trusts: ["core", "relay", "aws-events", ...installation.providers],
    fixed: secrets.fixed,
    growing: [...perCluster("eks:DescribeCluster", clusters), ...secrets.growing],
  };
}

function providerRole(installation: Installation, member: Member, provider: string): AssumedRole {
  const secrets = secretGrants(member, ({ providers }) => providers.find(({ name }) => name === provider)?.secret);
  const cloud = provider === "aws" ? awsProviderPermissions(installation, member) : { fixed: [], growing: [] };
  return {
    purpose: PURPOSE.provider(provider),
    trusts: provider === "aws" ? ["aws", "aws-events"] : [provider],
    fixed: [...cloud.fixed, ...secrets.fixed],
    growing: [...cloud.growing, ...secrets.growing],
  };
}

/** The roles that Drover's functions assume in one account and region. */
export function assumedRoles(installation: Installation, member: Member): AssumedRole[] {
  return [
    kubernetesRole(installation, member),
    ...providersOf(member.clusters).map((provider) => providerRole(installation, member, provider)),
  ];
}

/** For each function that assumes any role, the statements that let it: the mirror of those roles' trust. */
export function assumeGrants(installation: Installation): Map<string, Statement[]> {
  const arns = new Map<string, string[]>();
  for (const member of installation.members) {
    for (const { purpose, trusts } of assumedRoles(installation, member)) {
      const arn = roleArnOf(installation.name, member, purpose);
      for (const name of trusts) arns.set(name, [...(arns.get(name) ?? []), arn]);
    }
  }
  const statementsOf = (roles: string[]): Statement[] =>
    Array.from({ length: Math.ceil(roles.length / 10) }, (_, i) =>
      allow(["sts:AssumeRole", "sts:TagSession"], roles.slice(i * 10, i * 10 + 10)),
    );
  return new Map([...arns].map(([name, roles]) => [name, statementsOf(roles)]));
}
