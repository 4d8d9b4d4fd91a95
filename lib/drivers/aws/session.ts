import { EC2Client } from "@aws-sdk/client-ec2";
import type { Cluster } from "../../api/cluster.ts";
import { MAX_IDLE_SOCKETS } from "../../hosting/calls.ts";
import type { AwsHost } from "../../hosting/host.ts";
import type { ClientClass } from "../../hosting/sessions.ts";
import { driverErrorOf, isDeadSocket } from "./errors.ts";

export const PROVIDER = "aws";

/** Reads, and the one write whose repeat EC2 answers with "already exists". */
const REPEATABLE = /^(Describe|Get|List|CreateLaunchTemplate$)/;

export type ClientSource = Pick<AwsHost, "providerClient">;

export interface CallOptions {
  abortSignal: AbortSignal;
}

/** AWS, for one cluster and until one deadline. */
export interface Session {
  installation: string;
  cluster: Cluster;
  signal: AbortSignal;
  readonly ec2: EC2Client;
  /** By default, in the cluster's region. */
  client<Client>(Client: ClientClass<Client>, region?: string): Client;
  /** Repeats nothing but a read that met a dead socket, and fails only with a DriverError. */
  call<Reply>(action: string, send: (options: CallOptions) => Promise<Reply>): Promise<Reply>;
}

export function openSession(
  host: ClientSource,
  { installation, cluster, signal }: { installation: string; cluster: Cluster; signal: AbortSignal },
): Session {
  return {
    installation,
    cluster,
    signal,
    get ec2() {
      return host.providerClient(EC2Client, cluster, PROVIDER);
    },
    client: (Client, region) => host.providerClient(Client, region ? { ...cluster, region } : cluster, PROVIDER),
    async call(action, send) {
      for (let repeats = REPEATABLE.test(action) ? MAX_IDLE_SOCKETS : 0; ; repeats--) {
        try {
          return await send({ abortSignal: signal });
        } catch (error) {
          if (repeats === 0 || signal.aborted || !isDeadSocket(error)) throw driverErrorOf(action, error, signal);
        }
      }
    },
  };
}

/** Every page or an error. Only a missing token ends the list: a page may be empty and still have one. */
export async function allPages<Page extends { NextToken?: string }>(
  session: Session,
  action: string,
  send: (token: string | undefined, options: CallOptions) => Promise<Page>,
): Promise<Page[]> {
  const pages: Page[] = [];
  let token: string | undefined;
  do {
    const page = await session.call(action, (options) => send(token, options));
    pages.push(page);
    token = page.NextToken;
  } while (token);
  return pages;
}
