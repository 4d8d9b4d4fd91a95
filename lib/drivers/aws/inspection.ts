import {
  DescribeInstanceStatusCommand,
  type DescribeInstanceStatusRequest,
  DescribeSpotInstanceRequestsCommand,
  type InstanceStatus,
} from "@aws-sdk/client-ec2";
import type { InterruptionKind } from "../../api/machine.ts";
import { instanceIdOf } from "../../api/names.ts";
import { DriverError, type Inspection, type Instance, type Notice } from "../contract.ts";
import { deadlineAfter } from "./deadlines.ts";
import { unless } from "./errors.ts";
import { allPages, type Session } from "./session.ts";

const MAX_IDS = 100;

const SCHEDULED: Record<string, InterruptionKind> = {
  "instance-retirement": "Retirement",
  "instance-stop": "Retirement",
  "instance-reboot": "Reboot",
  "system-reboot": "Reboot",
  "system-maintenance": "Reboot",
};

/** EC2 lists an event for days after it is over, and says so only by this documented prefix. */
const IS_OVER = /^\[(Completed|Cancell?ed)\]/;

const idsOf = (instances: Instance[]): Set<string> =>
  new Set(instances.map(({ providerID }) => instanceIdOf(providerID)));

/** There is no tag filter. Past 100 ids, or when one is unknown, the account's whole list takes the fewest calls. */
async function statusesOf(session: Session, ids: Set<string>): Promise<InstanceStatus[]> {
  if (ids.size === 0) return [];
  const describe = (input: DescribeInstanceStatusRequest) =>
    allPages(session, "DescribeInstanceStatus", (NextToken, options) =>
      session.ec2.send(new DescribeInstanceStatusCommand({ ...input, NextToken }), options),
    );
  const byIds =
    ids.size > MAX_IDS ? undefined : await describe({ InstanceIds: [...ids] }).catch(unless(/^InvalidInstanceID\./));
  const pages = byIds ?? (await describe({ MaxResults: 1000 }));
  return pages.flatMap((page) => page.InstanceStatuses ?? []).filter(({ InstanceId = "" }) => ids.has(InstanceId));
}

function scheduledNotices({ InstanceId = "", Events = [] }: InstanceStatus): Notice[] {
  return Events.flatMap(({ Code = "", Description = "", NotBefore }) => {
    const kind = SCHEDULED[Code];
    return kind && !IS_OVER.test(Description) ? [{ instanceId: InstanceId, kind, deadline: NotBefore?.getTime() }] : [];
  });
}

function isImpaired({ InstanceStatus, SystemStatus, AttachedEbsStatus }: InstanceStatus): boolean {
  return [InstanceStatus, SystemStatus, AttachedEbsStatus].some((check) => check?.Status === "impaired");
}

/** Few requests of an account are marked at any moment, so one call serves a cluster of any size. */
async function spotWarnings(session: Session, ids: Set<string>, now: number): Promise<Notice[]> {
  if (ids.size === 0) return [];
  const describe = (Name: string, value: string) =>
    allPages(session, "DescribeSpotInstanceRequests", (NextToken, options) => {
      const input = { Filters: [{ Name, Values: [value] }], MaxResults: 1000, NextToken };
      return session.ec2.send(new DescribeSpotInstanceRequestsCommand(input), options);
    });
  const pages = await describe("status-code", "marked-for-*").catch((error: unknown) => {
    // Emulators of EC2 fail on that filter. A wider one gives the same answer, in more pages.
    if (error instanceof DriverError && error.code === "Unavailable") return describe("state", "active");
    throw error;
  });
  return pages
    .flatMap((page) => page.SpotInstanceRequests ?? [])
    .flatMap(({ InstanceId = "", Status }): Notice[] => {
      if (!ids.has(InstanceId) || !Status?.Code?.startsWith("marked-for-")) return [];
      const deadline = deadlineAfter(Status.UpdateTime?.getTime() ?? now, Status.Code.includes("hibernat"));
      return [{ instanceId: InstanceId, kind: "SpotWarning", deadline }];
    });
}

export async function inspect(
  session: Session,
  { instances, warningsOnly }: { instances: Instance[]; warningsOnly?: boolean },
  now: number,
): Promise<Inspection> {
  const running = warningsOnly ? [] : instances.filter(({ state }) => state === "Running");
  const spot = instances.filter(
    ({ state, capacityType }) => capacityType === "Spot" && (state === "Running" || state === "Pending"),
  );
  const [statuses, warnings] = await Promise.all([
    statusesOf(session, idsOf(running)),
    spotWarnings(session, idsOf(spot), now),
  ]);
  return {
    notices: [...warnings, ...statuses.flatMap(scheduledNotices)],
    impairedInstanceIds: statuses.filter(isImpaired).map(({ InstanceId = "" }) => InstanceId),
  };
}
