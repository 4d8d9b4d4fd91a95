import { CfnEventBus, CfnEventBusPolicy, CfnRule } from "aws-cdk-lib/aws-events";
import type { CfnQueue } from "aws-cdk-lib/aws-sqs";
import type { Construct } from "constructs";
import { arnOf, type Installation } from "../lib/config/installation.ts";
import { partitionOf } from "../lib/hosting/settings.ts";
import { EVENT_QUEUES, FORWARDED } from "./event-patterns.ts";
import { busArnOf } from "./member.ts";

const ruleNameOf = (installation: Installation, queue: string): string => `${installation.name}-${queue}`;

/** The rules on Drover's bus that send to a queue. All of them dead-letter to `dead`. */
export function ruleArnsFor(installation: Installation, queue: string): string[] {
  return Object.keys(EVENT_QUEUES)
    .filter((name) => queue === "dead" || queue === name)
    .map((name) => arnOf(installation, "events", `rule/${installation.name}/${ruleNameOf(installation, name)}`));
}

/** Instance events arrive here, and Drover publishes its own. Registered accounts may send only AWS's events. */
export function createBus(scope: Construct, installation: Installation, queues: Map<string, CfnQueue>): CfnEventBus {
  const { name, members } = installation;
  const bus = new CfnEventBus(scope, "Bus", { name });

  const others = members.filter(({ account }) => account !== installation.account);
  if (others.length > 0) {
    const roots = others.map(({ account }) => `arn:${partitionOf(installation.region)}:iam::${account}:root`);
    new CfnEventBusPolicy(scope, "BusPolicy", {
      eventBusName: bus.ref,
      statementId: "RegisteredAccounts",
      statement: {
        Effect: "Allow",
        Principal: { AWS: [...new Set(roots)] },
        Action: "events:PutEvents",
        Resource: busArnOf(installation),
        Condition: { "ForAllValues:StringEquals": { "events:source": FORWARDED.source } },
      },
    });
  }

  for (const [queueName, queue] of queues) {
    const eventPattern = Object.entries(EVENT_QUEUES).find(([candidate]) => candidate === queueName)?.[1];
    if (!eventPattern) continue;
    new CfnRule(scope, `Rule-${queueName}`, {
      name: ruleNameOf(installation, queueName),
      eventBusName: bus.ref,
      eventPattern,
      targets: [{ id: queueName, arn: queue.attrArn, deadLetterConfig: { arn: queues.get("dead")?.attrArn } }],
    });
  }
  return bus;
}
