import { CfnQueue, CfnQueuePolicy, type CfnQueueProps } from "aws-cdk-lib/aws-sqs";
import type { Construct } from "constructs";
import { documentOf } from "../lib/config/policies/statement.ts";
import { acknowledge } from "./role.ts";

const DAY_SECONDS = 86_400;

export interface QueueSpec extends CfnQueueProps {
  queueName: string;
  /** The EventBridge rules that may send to it. */
  ruleArns?: string[];
}

/** Encrypted, and closed to plain HTTP. */
export function createQueue(scope: Construct, id: string, { ruleArns = [], ...props }: QueueSpec): CfnQueue {
  const queue = new CfnQueue(scope, id, { sqsManagedSseEnabled: true, messageRetentionPeriod: DAY_SECONDS, ...props });
  const tlsOnly = {
    Effect: "Deny",
    Principal: { AWS: "*" },
    Action: "sqs:*",
    Resource: queue.attrArn,
    Condition: { Bool: { "aws:SecureTransport": "false" } },
  };
  const rules = {
    Effect: "Allow",
    Principal: { Service: "events.amazonaws.com" },
    Action: "sqs:SendMessage",
    Resource: queue.attrArn,
    Condition: { ArnEquals: { "aws:SourceArn": ruleArns } },
  };
  const policyDocument = documentOf<object>(ruleArns.length > 0 ? [tlsOnly, rules] : [tlsOnly]);
  new CfnQueuePolicy(scope, `${id}Policy`, { queues: [queue.ref], policyDocument });
  return queue;
}

export function createDeadLetterQueue(scope: Construct, id: string, spec: QueueSpec): CfnQueue {
  const queue = createQueue(scope, id, { ...spec, messageRetentionPeriod: 14 * DAY_SECONDS });
  acknowledge(queue, "SQS3", "This is a dead-letter queue, and an alarm watches it.");
  return queue;
}
