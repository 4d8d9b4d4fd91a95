import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import type { Cluster } from "../api/cluster.ts";
import { createCache } from "./cache.ts";
import { obtain } from "./calls.ts";
import type { Platform } from "./platform.ts";
import type { Sessions } from "./sessions.ts";

/** How long a rotation takes to arrive while the old value still works. */
const SECRET_CACHE_MS = 5 * 60_000;

export interface Secrets {
  /** `id` is a name in the cluster's account and region, or an ARN. */
  read(cluster: Cluster, roleArn: string, id: string): Promise<string>;
  forget(cluster: Cluster, roleArn: string, id: string): void;
}

const keyOf = (cluster: Cluster, roleArn: string, id: string): string => `${cluster.name} ${roleArn} ${id}`;

export function createSecrets(platform: Platform, sessions: Sessions): Secrets {
  const values = createCache<string>(platform.clock, SECRET_CACHE_MS);

  async function fetch(cluster: Cluster, roleArn: string, id: string): Promise<string> {
    const region = (id.startsWith("arn:") && id.split(":")[3]) || cluster.region;
    const client = sessions.client(SecretsManagerClient, { roleArn, cluster: cluster.name }, region);
    const reply = await obtain(platform, `read the secret ${id} in ${region}`, () =>
      client.send(new GetSecretValueCommand({ SecretId: id })),
    );
    return reply.SecretString ?? new TextDecoder().decode(reply.SecretBinary);
  }

  return {
    read: (...secret) => values.get(keyOf(...secret), () => fetch(...secret)),
    forget: (...secret) => values.forget(keyOf(...secret)),
  };
}
