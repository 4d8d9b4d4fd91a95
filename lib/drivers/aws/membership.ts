import { ModifyInstanceAttributeCommand } from "@aws-sdk/client-ec2";
import {
  DeregisterTargetsCommand,
  ElasticLoadBalancingV2Client,
  RegisterTargetsCommand,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import { instanceIdOf } from "../../api/names.ts";
import type { MachineRequest } from "../contract.ts";
import { attachmentsOf } from "./attachments.ts";
import { unless } from "./errors.ts";
import { ownedInstance } from "./instances.ts";
import type { Session } from "./session.ts";

export async function join(session: Session, { providerID, lastKnownState }: MachineRequest): Promise<void> {
  const { sourceDestCheck, targetGroups } = attachmentsOf(lastKnownState);
  if (sourceDestCheck && targetGroups.length === 0) return;
  const { state } = await ownedInstance(session, providerID);
  if (state === "Terminating" || state === "Terminated") return;

  const id = instanceIdOf(providerID);
  if (!sourceDestCheck) {
    const command = new ModifyInstanceAttributeCommand({ InstanceId: id, SourceDestCheck: { Value: false } });
    await session.call("ModifyInstanceAttribute", (options) => session.ec2.send(command, options));
  }
  for (const arn of targetGroups) {
    const command = new RegisterTargetsCommand({ TargetGroupArn: arn, Targets: [{ Id: id }] });
    await session.call("RegisterTargets", (options) =>
      session.client(ElasticLoadBalancingV2Client).send(command, options),
    );
  }
}

/**
 * A deregistered target gets no new connection, and its open ones end with their pods. So the drain need not wait out
 * the group's deregistration delay, which by default is longer than a spot warning.
 */
export async function leave(session: Session, { providerID, lastKnownState }: MachineRequest): Promise<void> {
  const { targetGroups } = attachmentsOf(lastKnownState);
  if (targetGroups.length === 0) return;
  const { state } = await ownedInstance(session, providerID);
  // Load balancers drop a terminated instance by themselves.
  if (state === "Terminating" || state === "Terminated") return;

  for (const arn of targetGroups) {
    const command = new DeregisterTargetsCommand({ TargetGroupArn: arn, Targets: [{ Id: instanceIdOf(providerID) }] });
    await session
      .call("DeregisterTargets", (options) => session.client(ElasticLoadBalancingV2Client).send(command, options))
      .catch(unless(/^(TargetGroupNotFound|InvalidTarget)/));
  }
}
