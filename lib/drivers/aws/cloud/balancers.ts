import type { SecurityGroup } from "@aws-sdk/client-ec2";
import type { LoadBalancer, TargetGroup } from "@aws-sdk/client-elastic-load-balancing-v2";
import pMap from "p-map";
import { standardTagOf } from "../../../api/cluster.ts";
import type { BalancerReply, BalancerRequest, BalancerTargets } from "../../cloud.ts";
import { DriverError } from "../../contract.ts";
import { unless } from "../errors.ts";
import type { Session } from "../session.ts";
import { tagsOf } from "../tags.ts";
import { unsupported } from "./annotations.ts";
import { type Blueprint, blueprintOf } from "./blueprint.ts";
import { deleteListener, listenersOf, putListener } from "./listeners.ts";
import { createLoadBalancer, deleteLoadBalancer, findLoadBalancers, updateLoadBalancer } from "./load-balancer.ts";
import { notOurs, partNameOf, prefixOf, serviceOf, type Tagged } from "./parts.ts";
import {
  balancerGroups,
  clientRules,
  closeRules,
  createBalancerGroup,
  deleteBalancerGroup,
  isIn,
  nodeGroups,
  nodeRules,
  openRules,
} from "./security-groups.ts";
import { placementOf } from "./subnets.ts";
import {
  createTargetGroup,
  deleteTargetGroup,
  resolveTargets,
  syncTargets,
  type Targets,
  targetGroupNameOf,
  targetGroupsNamed,
  updateTargetGroup,
} from "./target-groups.ts";

const LANES = { concurrency: 4 };

interface Parts {
  balancers: Tagged<LoadBalancer>[];
  targetGroups: Tagged<TargetGroup>[];
  securityGroups: SecurityGroup[];
  /** The ARN of something that has the name of a part, and not its tags. */
  impostor?: string;
}

/** Each kind is looked for on its own, since a step may have died after making any of them. */
async function partsOf(session: Session, service?: string): Promise<Parts> {
  const [balancers, targetGroups, securityGroups] = await Promise.all([
    findLoadBalancers(session, service),
    targetGroupsNamed(session, service === undefined ? prefixOf(session) : partNameOf(session, service)),
    balancerGroups(session, service),
  ]);
  const isOurs = ({ tags }: Tagged<unknown>): boolean => service === undefined || serviceOf(session, tags) === service;
  const impostor = [...balancers, ...targetGroups].find((part) => !isOurs(part))?.arn;
  return { balancers: balancers.filter(isOurs), targetGroups: targetGroups.filter(isOurs), securityGroups, impostor };
}

export async function ensureBalancer(session: Session, request: BalancerRequest): Promise<BalancerReply> {
  const { service } = request;
  const blueprint = blueprintOf(request);
  const [parts, targets, groupsOfNodes] = await Promise.all([
    partsOf(session, service),
    resolveTargets(session, request.targets),
    nodeGroups(session),
  ]);
  if (parts.impostor) throw notOurs(parts.impostor, service);
  const placement = await placementOf(session, blueprint, parts.securityGroups[0]?.VpcId ?? targets.running[0]?.VpcId);
  const { vpcId } = placement;

  // What is no longer allowed is closed first, whatever fails later.
  const group = parts.securityGroups[0] ?? (await createBalancerGroup(session, service, vpcId));
  const fromClients = clientRules(group, blueprint);
  await closeRules(session, fromClients);
  await openRules(session, fromClients);

  const [old] = parts.balancers;
  if (old && (old.part.Scheme !== blueprint.scheme || old.part.State?.Code === "failed")) {
    await deleteLoadBalancer(session, old.arn);
    throw new DriverError("Aborted", "the load balancer is being replaced, since it has failed or has another scheme");
  }
  const groupId = group.GroupId ?? "";
  const balancer = old ?? (await createLoadBalancer(session, service, blueprint, { ...placement, groupId }));

  const toNodes = nodeRules(groupsOfNodes, group, blueprint, targets.running);
  for (const change of toNodes) await openRules(session, change);
  await wireLanes(session, { service, blueprint, vpcId, targets, balancerArn: balancer.arn }, parts.targetGroups);
  for (const change of toNodes) await closeRules(session, change);
  await updateLoadBalancer(session, balancer, blueprint, placement);

  const warnings = [...blueprint.warnings];
  if (targets.running.some((instance) => !groupsOfNodes.some((each) => isIn(instance, each)))) {
    const message = `some nodes have no security group tagged ${standardTagOf(session.cluster)}; tag one, or let ${groupId} reach their node ports`;
    warnings.push({ reason: "NodePortsNotOpened", message });
  }
  const addresses = (old?.part.AvailabilityZones ?? []).flatMap((zone) => zone.LoadBalancerAddresses ?? []);
  if (old && blueprint.allocations.some((id) => !addresses.some(({ AllocationId }) => AllocationId === id))) {
    warnings.push(unsupported("eip-allocations", "a zone that the load balancer is already in keeps its address"));
  }
  return { ingress: [{ hostname: balancer.part.DNSName }], missing: targets.missing, warnings };
}

interface Site {
  service: string;
  blueprint: Blueprint;
  vpcId: string;
  targets: Targets;
  balancerArn: string;
}

/** A listener turns to a target group only once that has its targets, and the group that it leaves goes last. */
async function wireLanes(session: Session, site: Site, groups: Tagged<TargetGroup>[]): Promise<void> {
  const { service, blueprint, balancerArn } = site;
  const listeners = await listenersOf(session, balancerArn);
  for (const listener of listeners) {
    if (!blueprint.lanes.some(({ port }) => port === listener.Port)) await deleteListener(session, listener);
  }
  const inUse = await pMap(
    blueprint.lanes,
    async (lane) => {
      const name = targetGroupNameOf(session, service, lane);
      const group =
        groups.find(({ part }) => part.TargetGroupName === name) ??
        (await createTargetGroup(session, service, site.vpcId, blueprint, lane));
      await updateTargetGroup(session, group, blueprint);
      await syncTargets(session, group.arn, site.targets);
      const listener = listeners.find(({ Port }) => Port === lane.port);
      await putListener(session, { service, balancerArn, targetGroupArn: group.arn, lane }, listener);
      return group.arn;
    },
    LANES,
  );
  for (const { arn } of groups) if (!inUse.includes(arn)) await deleteTargetGroup(session, arn);
}

export async function retarget(session: Session, { service, targets }: BalancerTargets): Promise<void> {
  const named = await targetGroupsNamed(session, partNameOf(session, service));
  const groups = named.filter(({ tags }) => serviceOf(session, tags) === service);
  if (groups.length === 0) return;
  const resolved = await resolveTargets(session, targets);
  await pMap(groups, ({ arn }) => syncTargets(session, arn, resolved), LANES);
}

/** Whether no part is left. */
export async function removeBalancer(session: Session, service: string): Promise<boolean> {
  const { balancers, targetGroups, securityGroups } = await partsOf(session, service);
  try {
    for (const { arn } of balancers) await deleteLoadBalancer(session, arn);
    for (const { arn } of targetGroups) await deleteTargetGroup(session, arn);
    for (const group of securityGroups) await deleteBalancerGroup(session, group);
    return true;
  } catch (error) {
    return unless(/^(ResourceInUse|DependencyViolation)/)(error) ?? false;
  }
}

export async function listBalancers(session: Session): Promise<string[]> {
  const { balancers, targetGroups, securityGroups } = await partsOf(session);
  const tags = [...[...balancers, ...targetGroups].map((part) => part.tags), ...securityGroups.map(tagsOf)];
  return [...new Set(tags.flatMap((each) => serviceOf(session, each) ?? []))];
}
