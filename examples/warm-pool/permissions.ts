import { CLUSTER_VARIABLE, type ProviderPermissions } from "kube-drover/driver";
import { claimsPath } from "./claims.ts";
import { ownerTags } from "./instances.ts";

/** It can start and stop only what is tagged for the cluster that it acts for, and can tag nothing. */
export const permissions: ProviderPermissions = ({ installation, provider, partition, account, region }) => {
  const arn = (service: string, resource: string): string =>
    `arn:${partition}:${service}:${region}:${account}:${resource}`;
  const tags = Object.entries(ownerTags(installation, provider, CLUSTER_VARIABLE));
  const claims = arn("ssm", `parameter${claimsPath(installation, provider, CLUSTER_VARIABLE)}`);
  return [
    { Effect: "Allow", Action: "ec2:DescribeInstances", Resource: "*" },
    {
      Effect: "Allow",
      Action: ["ec2:StartInstances", "ec2:StopInstances"],
      Resource: arn("ec2", "instance/*"),
      Condition: { StringEquals: Object.fromEntries(tags.map(([key, value]) => [`aws:ResourceTag/${key}`, value])) },
    },
    {
      Effect: "Allow",
      Action: ["ssm:GetParameter", "ssm:GetParametersByPath", "ssm:PutParameter", "ssm:DeleteParameter"],
      Resource: [claims, `${claims}/*`],
    },
  ];
};
