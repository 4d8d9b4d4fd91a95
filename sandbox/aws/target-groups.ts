import { z } from "zod";
import { type Operations, operation } from "./cloud.ts";
import type { Ec2 } from "./ec2/ec2.ts";
import { isGone } from "./ec2/life-cycle.ts";
import type { Region } from "./ec2/region.ts";
import { awsError } from "./errors.ts";
import type { Caller } from "./types.ts";

const targets = z.array(z.strictObject({ Id: z.string() }));
const change = z.strictObject({ TargetGroupArn: z.string(), Targets: targets.min(1) });
const describeGroups = z.strictObject({ TargetGroupArns: z.array(z.string()).min(1) });
const describeHealth = z.strictObject({ TargetGroupArn: z.string() });

const drainingMs = 300_000;

/** ELBv2, for the one target group that each place has. */
export function targetGroupOperations({ clock, life, regionOf }: Ec2): Operations {
  /** By instance id: until when it is a target. */
  const members = new Map<string, number>();

  function regionWith(arn: string, caller: Caller): Region {
    const region = regionOf(caller);
    if (arn !== region.targetGroupArn)
      throw awsError("TargetGroupNotFoundException", `Target group '${arn}' not found`);
    return region;
  }

  return {
    DescribeTargetGroups: operation(describeGroups, ({ TargetGroupArns }, caller) => ({
      TargetGroups: TargetGroupArns.map((arn) => ({
        TargetGroupArn: arn,
        TargetGroupName: "nodes",
        TargetType: "instance",
        VpcId: regionWith(arn, caller).vpcId,
      })),
    })),
    RegisterTargets: operation(change, ({ TargetGroupArn, Targets }, caller) => {
      const { instances } = regionWith(TargetGroupArn, caller);
      for (const { Id } of Targets) {
        const tracked = instances.get(Id);
        if (!tracked || life.seenState(tracked) !== "running") {
          throw awsError("InvalidTargetException", `The target '${Id}' is not in a running state`);
        }
      }
      for (const { Id } of Targets) members.set(Id, Infinity);
      return {};
    }),
    DeregisterTargets: operation(change, ({ TargetGroupArn, Targets }, caller) => {
      const { instances } = regionWith(TargetGroupArn, caller);
      for (const { Id } of Targets) {
        const tracked = instances.get(Id);
        if (!tracked || !life.seenState(tracked)) throw awsError("InvalidTargetException", `'${Id}' is not a target`);
      }
      for (const { Id } of Targets) if (members.get(Id) === Infinity) members.set(Id, clock.now() + drainingMs);
      return {};
    }),
    DescribeTargetHealth: operation(describeHealth, ({ TargetGroupArn }, caller) => {
      const { instances } = regionWith(TargetGroupArn, caller);
      const TargetHealthDescriptions = [...members].flatMap(([Id, until]) => {
        const instance = instances.get(Id)?.instance;
        if (!instance || isGone(instance) || until <= clock.now()) return [];
        const health = instance.state === "running" ? "healthy" : "unused";
        return { Target: { Id }, TargetHealth: { State: until === Infinity ? health : "draining" } };
      });
      return { TargetHealthDescriptions };
    }),
  };
}
