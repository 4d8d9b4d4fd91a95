import type { Place } from "./installation.ts";
import { SESSION_CLUSTER, type Statement } from "./policies/statement.ts";

/** In a policy, IAM replaces this with the name of the cluster that the driver is acting for. */
export const CLUSTER_VARIABLE = `\${${SESSION_CLUSTER}}`;

/** The IAM statements of a provider's role in one account and region. */
export type ProviderPermissions = (
  where: Place & { installation: string; provider: string; partition: string },
) => Statement[];
