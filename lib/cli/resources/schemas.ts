import * as z from "zod";
import type { Kind } from "../../api/common.ts";
import { ControlPlaneMachineSets } from "../../api/control-plane-machine-set.ts";
import { customResourceDefinitions } from "../../api/crd.ts";
import { DisruptionPolicies } from "../../api/disruption-policy.ts";
import { Machines } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import { MachineDeployments } from "../../api/machine-deployment.ts";
import { MachineLaunches } from "../../api/machine-launch.ts";
import { MachinePools } from "../../api/machine-pool.ts";
import { MachineSets } from "../../api/machine-set.ts";
import { lazy } from "../../hosting/cache.ts";

export const KINDS: Kind[] = [
  MachineClasses,
  MachineDeployments,
  MachinePools,
  MachineSets,
  Machines,
  ControlPlaneMachineSets,
  DisruptionPolicies,
  MachineLaunches,
];

/** The part of JSON Schema that the CRDs and the drivers' schemas use. */
export const schemaNode = z.object({
  type: z.union([z.string(), z.array(z.string())]).optional(),
  description: z.string().optional(),
  default: z.unknown().optional(),
  const: z.unknown().optional(),
  enum: z.array(z.unknown()).optional(),
  pattern: z.string().optional(),
  format: z.string().optional(),
  minimum: z.number().optional(),
  maximum: z.number().optional(),
  maxItems: z.number().optional(),
  required: z.array(z.string()).optional(),
  get properties() {
    return z.record(z.string(), schemaNode).optional();
  },
  get items() {
    return schemaNode.optional();
  },
  get anyOf() {
    return z.array(schemaNode).optional();
  },
  get oneOf() {
    return z.array(schemaNode).optional();
  },
  "x-kubernetes-int-or-string": z.boolean().optional(),
  "x-kubernetes-list-map-keys": z.array(z.string()).optional(),
  "x-kubernetes-validations": z.array(z.object({ rule: z.string(), message: z.string() })).optional(),
});
export type SchemaNode = z.infer<typeof schemaNode>;

const version = z.object({ storage: z.boolean(), schema: z.object({ openAPIV3Schema: schemaNode }) });
const definition = z.object({
  spec: z.object({
    names: z.object({ kind: z.string(), shortNames: z.array(z.string()) }),
    versions: z.tuple([version], version),
  }),
});

/** What the API server is given, by kind. */
export const definitions = lazy(
  () =>
    new Map(
      customResourceDefinitions().map((crd) => {
        const { names, versions } = definition.parse(crd).spec;
        const stored = versions.find(({ storage }) => storage) ?? versions[0];
        return [names.kind, { shortNames: names.shortNames, schema: stored.schema.openAPIV3Schema }];
      }),
    ),
);
