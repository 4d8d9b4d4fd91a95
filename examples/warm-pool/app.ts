import { fileURLToPath } from "node:url";
import { Rule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import { App } from "aws-cdk-lib/core";
import { addDroverStacks, readConfig } from "kube-drover";
import { permissions } from "./permissions.ts";

const beside = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

const app = new App();
const { drover } = addDroverStacks(app, readConfig(beside("drover.yaml")));
const warmPool = drover.addProvider("warm-pool", { entry: beside("handler.ts"), permissions });

// Every member account forwards AWS Health's events to Drover's bus.
new Rule(drover, "WarmPoolRetirements", {
  eventBus: drover.bus,
  eventPattern: { source: ["aws.health"] },
  targets: [new LambdaFunction(warmPool.function)],
});
