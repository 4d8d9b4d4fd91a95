import { createAwsDriver } from "../lib/drivers/aws/index.ts";
import { createProviderHandler, type ProviderHandler } from "../lib/exports/driver.ts";

export const handler: ProviderHandler = createProviderHandler(createAwsDriver);
export const createHandler: ProviderHandler["on"] = handler.on;
