import { join } from "node:path";
import type { Alarm, Metric, MetricOptions } from "aws-cdk-lib/aws-cloudwatch";
import { CfnRule, EventBus, type IEventBus } from "aws-cdk-lib/aws-events";
import type { CfnRole } from "aws-cdk-lib/aws-iam";
import { type CfnFunction, CfnPermission } from "aws-cdk-lib/aws-lambda";
import type { CfnQueue } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import { checkConfig } from "../lib/config/check.ts";
import { type Installation, samePlace } from "../lib/config/installation.ts";
import { assumeGrants } from "../lib/config/policies/roles.ts";
import type { DroverConfig } from "../lib/config/schema.ts";
import { createAlarms } from "./alarms.ts";
import { defaultBundles } from "./bundles.ts";
import { createBus, ruleArnsFor } from "./bus.ts";
import { createDashboard } from "./dashboard.ts";
import { createFunction } from "./function.ts";
import { addMember, placeOf } from "./member.ts";
import { droverMetric } from "./metrics.ts";
import { createEndpoints } from "./network.ts";
import { createDeadLetterQueue, createQueue } from "./queue.ts";
import { Registry } from "./registry.ts";
import { type FunctionShape, functionShapes, HANDLERS, queueNameOf, VISIBILITY_MARGIN_SECONDS } from "./topology.ts";

export interface DroverProps extends DroverConfig {
  /**
   * A folder with one folder per function, or false for templates that are only to be read.
   * @default the handlers that come with the package
   */
  readonly bundles?: string | false;
  /**
   * For each provider besides aws, a folder whose index.mjs exports its `handler`. A provider without one gets its
   * queue and roles, but no function.
   * @default none
   */
  readonly providerBundles?: Record<string, string>;
}

/** Throttled invocations count too, so this is well above the one redelivery that a crash needs. */
const MAX_RECEIVES = 10;

function createQueues(scope: Construct, installation: Installation, shapes: FunctionShape[]): Map<string, CfnQueue> {
  const { name } = installation;
  const dead = createDeadLetterQueue(scope, "Queue-dead", {
    queueName: queueNameOf(name, "dead", false),
    ruleArns: ruleArnsFor(installation, "dead"),
  });
  const deadFifo = createDeadLetterQueue(scope, "DeadFifo", {
    queueName: queueNameOf(name, "dead", true),
    fifoQueue: true,
  });

  const queues = new Map([["dead", dead]]);
  for (const { reads, timeoutSeconds } of shapes) {
    for (const [queue, { fifo }] of Object.entries(reads)) {
      const created = createQueue(scope, `Queue-${queue}`, {
        queueName: queueNameOf(name, queue, fifo),
        ruleArns: ruleArnsFor(installation, queue),
        visibilityTimeout: timeoutSeconds + VISIBILITY_MARGIN_SECONDS,
        redrivePolicy: { deadLetterTargetArn: (fifo ? deadFifo : dead).attrArn, maxReceiveCount: MAX_RECEIVES },
        ...(fifo && { fifoQueue: true, deduplicationScope: "messageGroup", fifoThroughputLimit: "perMessageGroupId" }),
      });
      queues.set(queue, created);
    }
  }
  return queues;
}

function everyMinute(scope: Construct, installation: string, tick: CfnFunction): void {
  const rule = new CfnRule(scope, "Schedule", {
    name: `${installation}-tick`,
    scheduleExpression: "rate(1 minute)",
    targets: [{ id: "tick", arn: tick.attrArn }],
  });
  new CfnPermission(scope, "ScheduleMayInvoke", {
    functionName: tick.ref,
    action: "lambda:InvokeFunction",
    principal: "events.amazonaws.com",
    sourceArn: rule.attrArn,
  });
}

/** Drover itself, and what the clusters of its own account and region need. Every other needs a `DroverMember`. */
export class Drover extends Construct {
  /** Where Drover publishes its own events. */
  readonly bus: IEventBus;
  readonly alarms: Alarm[];
  /** The roles of this account and region, by provider: attach to these what a driver of your own needs. */
  readonly providerRoles: Record<string, CfnRole>;
  readonly #name: string;

  constructor(scope: Construct, id: string, { bundles, providerBundles = {}, ...config }: DroverProps) {
    super(scope, id);
    const installation = checkConfig(config);
    const { name, account, region } = installation;
    if (!samePlace(placeOf(this), installation)) {
      throw new Error(`Drover's stack must have env: { account: "${account}", region: "${region}" }, like its props`);
    }
    this.#name = name;

    const shapes = functionShapes(installation.providers);
    const queues = createQueues(this, installation, shapes);
    const bus = createBus(this, installation, queues);
    const registry = new Registry(this, "Registry", installation);
    const endpoints = createEndpoints(this, installation);

    const folder = bundles ?? defaultBundles();
    const surroundings = {
      installation,
      queues,
      registryPath: registry.path,
      assumeGrants: assumeGrants(installation),
    };
    for (const shape of shapes) {
      const isBuiltIn = HANDLERS.some((handler) => handler === shape.name);
      const bundle = isBuiltIn ? (folder ? join(folder, shape.name) : undefined) : providerBundles[shape.name];
      if (!isBuiltIn && !bundle) continue;
      const lambda = createFunction(this, shape, bundle, surroundings);
      lambda.node.addDependency(registry, endpoints);
      if (shape.name === "tick") everyMinute(this, name, lambda);
    }

    const home = installation.members.find((member) => samePlace(member, installation));
    const resources = home && addMember(new Construct(this, "Member"), installation, home);
    resources?.forwardingRule.node.addDependency(bus);

    this.providerRoles = resources?.providerRoles ?? {};
    this.bus = EventBus.fromEventBusName(this, "EventBus", bus.ref);
    this.alarms = createAlarms(this, installation, shapes);
    createDashboard(this, installation, shapes);
  }

  /** Steps that failed and will be retried. */
  metricStepErrors(options?: MetricOptions): Metric {
    return droverMetric(this.#name, "StepErrors", options);
  }

  /** Sweeps that finished: one per cluster a minute. */
  metricClustersSwept(options?: MetricOptions): Metric {
    return droverMetric(this.#name, "ClustersSwept", options);
  }

  /** Machines, instances and events that claimed a cluster that is not their own. */
  metricTenancyViolations(options?: MetricOptions): Metric {
    return droverMetric(this.#name, "TenancyViolations", options);
  }
}
