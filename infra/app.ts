import { App, Validations } from "aws-cdk-lib/core";
import { AwsSolutionsChecks } from "cdk-nag";
import { checkConfig } from "../lib/config/check.ts";
import { readConfig } from "../lib/config/file.ts";
import { ConfigError } from "../lib/config/problems.ts";
import { configSchema } from "../lib/config/schema.ts";
import { addDroverStacks } from "./stacks.ts";

const app = new App({ autoSynth: false });
try {
  // All within the file's check, so that a problem which only synthesis finds has its line too.
  readConfig(String(app.node.tryGetContext("config") ?? "drover.yaml"), (data) => {
    checkConfig(data);
    addDroverStacks(app, configSchema.parse(data));
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
    app.synth();
  });
} catch (error) {
  if (!(error instanceof ConfigError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
