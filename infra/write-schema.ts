import { writeFileSync } from "node:fs";
import { configJsonSchema } from "../lib/config/json-schema.ts";

writeFileSync(new URL("../drover.schema.json", import.meta.url), JSON.stringify(configJsonSchema(), null, 2));
