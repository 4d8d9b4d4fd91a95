import { App, Validations } from "aws-cdk-lib/core";
import { AwsSolutionsChecks } from "cdk-nag";
import { readConfig } from "../lib/config/file.ts";
import { ConfigError } from "../lib/config/problems.ts";
import { addDroverStacks } from "./stacks.ts";

const app = new App({ autoSynth: false });
try {
  addDroverStacks(app, readConfig(String(app.node.tryGetContext("config") ?? "drover.yaml")));
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  app.synth();
} catch (error) {
  if (!(error instanceof ConfigError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
