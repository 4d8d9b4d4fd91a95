import {
  DeleteParameterCommand,
  GetParameterCommand,
  GetParametersByPathCommand,
  PutParameterCommand,
  SSMClient,
} from "@aws-sdk/client-ssm";
import { z } from "kube-drover/driver";
import { call, isNamed, type Session } from "./aws.ts";

// A tag cannot be a claim: of two launches that tag one instance, both succeed. Of two that create one SSM parameter,
// only one does. So each use of an instance is a parameter, <path>/<instance id>/<turn>, and no name is used twice.

const claim = z.object({
  instanceId: z.string(),
  /** Counts the uses of the instance, from 1. */
  turn: z.int(),
  launchKey: z.string(),
  claimedAt: z.number(),
  /** The instance's launch time before this turn. A later one shows that it has been started. */
  lastStart: z.number(),
  releasedAt: z.number().optional(),
});
export type Claim = z.infer<typeof claim>;

export const claimsPath = (installation: string, provider: string, cluster: string): string =>
  `/${installation}/providers/${provider}/${cluster}`;

const pathOf = ({ installation, host, cluster }: Session): string =>
  claimsPath(installation, host.provider, cluster.name);
const nameOf = (session: Session, { instanceId, turn }: Claim): string => `${pathOf(session)}/${instanceId}/${turn}`;
const ssm = ({ host, cluster }: Session): SSMClient => host.providerClient(SSMClient, cluster, host.provider);
const parse = (value = ""): Claim => claim.parse(JSON.parse(value));

/** The newest claim on each of the cluster's instances, or on one. */
export async function readClaims(session: Session, instanceId?: string): Promise<Map<string, Claim>> {
  const Path = instanceId === undefined ? pathOf(session) : `${pathOf(session)}/${instanceId}`;
  const claims: Claim[] = [];
  let NextToken: string | undefined;
  do {
    const command = new GetParametersByPathCommand({ Path, Recursive: true, NextToken });
    const page = await call(session, (options) => ssm(session).send(command, options));
    claims.push(...(page.Parameters ?? []).map(({ Value }) => parse(Value)));
    NextToken = page.NextToken;
  } while (NextToken);
  return new Map(claims.sort((a, b) => a.turn - b.turn).map((each) => [each.instanceId, each]));
}

function put(session: Session, value: Claim, Overwrite: boolean): Promise<unknown> {
  const input = { Name: nameOf(session, value), Type: "String" as const, Value: JSON.stringify(value), Overwrite };
  return call(session, (options) => ssm(session).send(new PutParameterCommand(input), options));
}

/** Resolves to the claim that holds this turn: the given one, unless another came first. */
export async function tryClaim(session: Session, wanted: Claim): Promise<Claim> {
  try {
    await put(session, wanted, false);
    return wanted;
  } catch (error) {
    if (!isNamed(error, "ParameterAlreadyExists")) throw error;
  }
  const command = new GetParameterCommand({ Name: nameOf(session, wanted) });
  return parse((await call(session, (options) => ssm(session).send(command, options))).Parameter?.Value);
}

/** The released claim stays, to say which turn is next and from when. The one before it is needed no more. */
export async function release(session: Session, held: Claim): Promise<void> {
  if (held.turn > 1) {
    const command = new DeleteParameterCommand({ Name: nameOf(session, { ...held, turn: held.turn - 1 }) });
    await call(session, (options) => ssm(session).send(command, options)).catch((error: unknown) => {
      if (!isNamed(error, "ParameterNotFound")) throw error;
    });
  }
  await put(session, { ...held, releasedAt: session.now() }, true);
}
