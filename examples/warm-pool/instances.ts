import {
  DescribeInstancesCommand,
  EC2Client,
  type Filter,
  StartInstancesCommand,
  StopInstancesCommand,
} from "@aws-sdk/client-ec2";
import { TAG } from "kube-drover/driver";
import { call, type Session } from "./aws.ts";

/** Its value names the pool that an instance is in. */
export const POOL_TAG = "drover.io/warm-pool";

/** An EC2 instance, as far as a pool cares. */
export interface Member {
  id: string;
  /** EC2's own name for it. */
  state: string;
  /** Each start moves it. */
  startedAt: number;
  zone: string;
  type?: string;
  isOurs: boolean;
}

export const ownerTags = (installation: string, provider: string, cluster: string): Record<string, string> => ({
  [TAG.installation]: installation,
  [TAG.provider]: provider,
  [TAG.cluster]: cluster,
});

const ec2 = ({ host, cluster }: Session): EC2Client => host.providerClient(EC2Client, cluster, host.provider);
const ownTags = ({ installation, host, cluster }: Session): [string, string][] =>
  Object.entries(ownerTags(installation, host.provider, cluster.name));

async function describe(session: Session, Filters: Filter[]): Promise<Member[]> {
  const members = new Map<string, Member>();
  let NextToken: string | undefined;
  do {
    const command = new DescribeInstancesCommand({ Filters, MaxResults: 1000, NextToken });
    const page = await call(session, (options) => ec2(session).send(command, options));
    for (const found of page.Reservations?.flatMap(({ Instances }) => Instances ?? []) ?? []) {
      const { InstanceId: id = "", State, LaunchTime, Placement, InstanceType: type, Tags = [] } = found;
      members.set(id, {
        id,
        type,
        state: State?.Name ?? "pending",
        startedAt: LaunchTime?.getTime() ?? 0,
        zone: Placement?.AvailabilityZone ?? "",
        isOurs: ownTags(session).every(([key, value]) => Tags.some((tag) => tag.Key === key && tag.Value === value)),
      });
    }
    NextToken = page.NextToken;
  } while (NextToken);
  return [...members.values()];
}

/** The cluster's instances, of every pool or of one. */
export function listMembers(session: Session, pool?: string): Promise<Member[]> {
  const tags = pool === undefined ? ownTags(session) : [...ownTags(session), [POOL_TAG, pool]];
  const filters = tags.map(([key, value = ""]) => ({ Name: `tag:${key}`, Values: [value] }));
  return describe(session, filters);
}

/** Whoever owns it. A filter takes a pattern, so what is not an id is not asked for. */
export async function findInstance(session: Session, id: string): Promise<Member | undefined> {
  return /^i-[0-9a-f]+$/.test(id) ? (await describe(session, [{ Name: "instance-id", Values: [id] }]))[0] : undefined;
}

export async function start(session: Session, id: string): Promise<void> {
  await call(session, (options) => ec2(session).send(new StartInstancesCommand({ InstanceIds: [id] }), options));
}

export async function stop(session: Session, id: string): Promise<void> {
  await call(session, (options) => ec2(session).send(new StopInstancesCommand({ InstanceIds: [id] }), options));
}
