import * as z from "zod";
import { LIMITS } from "./limits.ts";
import { configSchema } from "./schema.ts";

/** For editors. It admits what the file's reader admits beyond the props: unquoted account ids and `x-` keys. */
export function configJsonSchema(): object {
  const schema = z.toJSONSchema(configSchema, {
    io: "input",
    target: "draft-7",
    override({ jsonSchema, path }) {
      if (path.at(-1) === "account") Object.assign(jsonSchema, { type: ["string", "integer"] });
      if (path.at(-1) === "clusters") jsonSchema.maxItems = LIMITS.clusters;
    },
  });
  return { title: "drover.yaml", ...schema, patternProperties: { "^x-": {} } };
}
