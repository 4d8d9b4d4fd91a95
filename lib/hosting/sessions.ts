import { AssumeRoleCommand, STSClient } from "@aws-sdk/client-sts";
import type { AwsCredentialIdentity } from "@smithy/types";
import { TAG } from "../api/names.ts";
import { createCache, lazy } from "./cache.ts";
import { ONE_ATTEMPT, obtain } from "./calls.ts";
import type { AwsClientConfig, Platform } from "./platform.ts";

/** The most that a chained session may have. */
const SESSION_SECONDS = 3600;
/** Leaves a session 20 minutes, so that it outlives every EKS token that it signs. */
const SESSION_REUSE_MS = 40 * 60_000;

export type ClientClass<Client> = new (config: AwsClientConfig) => Client;

/** A role, acting for one cluster. IAM's conditions on the session's tag keep it from every other. */
export interface Identity {
  roleArn: string;
  cluster: string;
}

export interface Sessions {
  credentials(identity: Identity): Promise<AwsCredentialIdentity>;
  /** It makes one attempt per call, and rejects with an AccessError if the role cannot be assumed. */
  client<Client>(Client: ClientClass<Client>, identity: Identity, region: string): Client;
  forget(identity: Identity): void;
}

const keyOf = ({ roleArn, cluster }: Identity): string => `${roleArn} ${cluster}`;

export function createSessions(platform: Platform): Sessions {
  const sts = lazy(() => platform.awsClient(STSClient, ONE_ATTEMPT));
  const sessions = createCache<AwsCredentialIdentity>(platform.clock, SESSION_REUSE_MS);
  const clients = new Map<unknown, Map<string, unknown>>();

  async function assume({ roleArn, cluster }: Identity): Promise<AwsCredentialIdentity> {
    const input = {
      RoleArn: roleArn,
      RoleSessionName: `drover-${cluster}`.slice(0, 64),
      DurationSeconds: SESSION_SECONDS,
      Tags: [{ Key: TAG.cluster, Value: cluster }],
    };
    const reply = await obtain(platform, `assume ${roleArn}`, () => sts().send(new AssumeRoleCommand(input)));
    const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = reply.Credentials ?? {};
    if (!AccessKeyId || !SecretAccessKey) throw new Error(`STS gave no credentials for ${roleArn}`);
    return {
      accessKeyId: AccessKeyId,
      secretAccessKey: SecretAccessKey,
      sessionToken: SessionToken,
      expiration: Expiration,
    };
  }

  const credentials: Sessions["credentials"] = (identity) => sessions.get(keyOf(identity), () => assume(identity));

  return {
    credentials,
    forget: (identity) => sessions.forget(keyOf(identity)),
    client<Client>(Client: ClientClass<Client>, identity: Identity, region: string): Client {
      const ofClass = clients.get(Client) ?? new Map<string, unknown>();
      clients.set(Client, ofClass);
      const key = `${keyOf(identity)} ${region}`;
      if (!ofClass.has(key)) {
        // `memoized` keeps the SDK from adding a cache of its own, which reads the wall clock and shares a hung fetch.
        const provider = Object.assign(() => credentials(identity), { memoized: true });
        ofClass.set(key, platform.awsClient(Client, { ...ONE_ATTEMPT, region, credentials: provider }));
      }
      // What is filed under a class was made from it.
      return ofClass.get(key) as Client;
    },
  };
}
