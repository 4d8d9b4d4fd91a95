import * as z from "zod";
import type { CelRule, Kind } from "./common.ts";
import { CONTROL_PLANE_NAME, ControlPlaneMachineSets } from "./control-plane-machine-set.ts";
import { DisruptionPolicies, POLICY_NAME } from "./disruption-policy.ts";
import { Machines } from "./machine.ts";
import { MachineClasses } from "./machine-class.ts";
import { MachineDeployments } from "./machine-deployment.ts";
import { MachineLaunches } from "./machine-launch.ts";
import { MachinePools } from "./machine-pool.ts";
import { MachineSets } from "./machine-set.ts";
import { ANNOTATION, GROUP, LABEL, SCHEMA_REVISION } from "./names.ts";
import { versionsKeepingReplicas } from "./versions.ts";

interface Column {
  name: string;
  type: "string" | "integer" | "number" | "date";
  jsonPath: string;
  priority?: number;
}

interface Definition {
  kind: Kind;
  description: string;
  shortName: string;
  columns: Column[];
  scalable?: boolean;
  rules?: CelRule[];
}

const text = (name: string, jsonPath: string): Column => ({ name, type: "string", jsonPath });
const number = (name: string, jsonPath: string): Column => ({ name, type: "integer", jsonPath });
const wide = (column: Column): Column => ({ ...column, priority: 1 });
const label = (name: string, key: string): Column => text(name, `.metadata.labels.${key.replaceAll(".", "\\.")}`);
const ready = (name: string, field: string): Column => text(name, `.status.conditions[?(@.type=="Ready")].${field}`);

const NAME_FITS_A_LABEL = {
  rule: "size(self.metadata.name) <= 63",
  message: "the name must be at most 63 characters, since it becomes a label",
};

const fleetColumns = [
  number("Desired", ".spec.replicas"),
  number("Current", ".status.replicas"),
  number("Ready", ".status.readyReplicas"),
  number("Available", ".status.availableReplicas"),
];

const DEFINITIONS: Definition[] = [
  {
    kind: MachineClasses,
    description: "What machines are made of: a provider's settings, and how an instance joins the cluster.",
    shortName: "dmc",
    columns: [
      text("Provider", ".spec.provider"),
      text("Image", ".status.resolved.image.id"),
      ready("Ready", "status"),
      ready("Reason", "reason"),
      wide(ready("Message", "message")),
    ],
  },
  {
    kind: Machines,
    description: "One instance and its Node.",
    shortName: "dm",
    columns: [
      text("Phase", ".status.phase"),
      text("Node", ".status.nodeRef.name"),
      label("Type", LABEL.instanceType),
      label("Zone", LABEL.zone),
      label("Capacity", LABEL.capacityType),
      wide(text("Version", ".status.kubeletVersion")),
      wide(text("ProviderID", ".spec.providerID")),
      wide(ready("Message", "message")),
    ],
  },
  {
    kind: MachineSets,
    description: "Keeps a number of like Machines, and replaces those that are lost.",
    shortName: "dms",
    columns: [...fleetColumns, ready("Reason", "reason"), wide(text("Image", ".spec.classSnapshot.resolved.image.id"))],
    scalable: true,
    rules: [NAME_FITS_A_LABEL],
  },
  {
    kind: MachineDeployments,
    description: "Keeps a number of Machines, and rolls them when their class or template changes.",
    shortName: "dmd",
    columns: [
      ...fleetColumns,
      number("Updated", ".status.updatedReplicas"),
      ready("Reason", "reason"),
      wide(number("Fallback", ".status.fallbackReplicas")),
      wide(ready("Message", "message")),
    ],
    scalable: true,
    rules: [NAME_FITS_A_LABEL],
  },
  {
    kind: MachinePools,
    description: "Buys the cheapest machines that fit pending pods, and looks after them as a deployment does.",
    shortName: "dmp",
    columns: [
      number("Machines", ".status.machines"),
      number("Available", ".status.availableMachines"),
      text("CPU", ".status.resources.cpu"),
      text("Memory", ".status.resources.memory"),
      { name: "Hourly", type: "number", jsonPath: ".status.hourlyCost" },
      ready("Reason", "reason"),
      wide(number("Weight", ".spec.weight")),
      wide(ready("Message", "message")),
    ],
    rules: [NAME_FITS_A_LABEL],
  },
  {
    kind: ControlPlaneMachineSets,
    description: "Keeps the machines of a self-managed control plane, and replaces them without losing quorum.",
    shortName: "dcpms",
    columns: [
      ...fleetColumns.slice(0, 3),
      number("Updated", ".status.updatedReplicas"),
      number("Unavailable", ".status.unavailableReplicas"),
      text("State", ".spec.state"),
      ready("Reason", "reason"),
      wide(ready("Message", "message")),
    ],
    rules: [
      {
        rule: `self.metadata.name == '${CONTROL_PLANE_NAME}'`,
        message: `the name must be ${CONTROL_PLANE_NAME}: a namespace holds one control plane`,
      },
    ],
  },
  {
    kind: DisruptionPolicies,
    description: "How many of the cluster's machines planned disruptions may take out of service, and when.",
    shortName: "ddp",
    columns: [text("PodSurge", ".spec.podSurge"), ready("Ready", "status"), ready("Message", "message")],
    rules: [
      {
        rule: `self.metadata.name == '${POLICY_NAME}'`,
        message: `the name must be ${POLICY_NAME}: a namespace holds one policy`,
      },
    ],
  },
  {
    kind: MachineLaunches,
    description: "Drover's own record of a launch in flight. It makes the launch safe to repeat.",
    shortName: "dml",
    columns: [
      text("For", ".spec.owner"),
      text("Capacity", ".spec.capacityType"),
      number("Calls", ".status.calls"),
      ready("Reason", "reason"),
    ],
  },
];

/** Flux and Argo CD leave an object with these in place. Pruning a CRD would delete every Machine. */
export const NEVER_PRUNE = {
  "kustomize.toolkit.fluxcd.io/prune": "disabled",
  "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
};

export interface KubeManifest extends Record<string, unknown> {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Record<string, string>; annotations?: Record<string, string> };
}

export function customResourceDefinitions(): KubeManifest[] {
  return DEFINITIONS.map(({ kind, description, shortName, columns, scalable, rules }) => {
    const { spec, status } = structuralSchemaOf(kind).properties ?? {};
    const scale = {
      specReplicasPath: ".spec.replicas",
      statusReplicasPath: ".status.replicas",
      labelSelectorPath: ".status.selector",
    };
    const versionWith = (spec: unknown) => ({
      name: "v1",
      served: true,
      storage: true,
      subresources: { status: {}, ...(scalable && { scale }) },
      additionalPrinterColumns: [...columns, { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" }],
      schema: {
        openAPIV3Schema: {
          type: "object",
          description,
          required: ["spec"],
          properties: {
            apiVersion: { type: "string", description: "The API group and version." },
            kind: { type: "string", description: "The kind of object." },
            metadata: { type: "object" },
            spec,
            status,
          },
          ...(rules && { "x-kubernetes-validations": rules }),
        },
      },
    });
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: {
        name: `${kind.plural}.${GROUP}`,
        annotations: { ...NEVER_PRUNE, [ANNOTATION.schemaRevision]: String(SCHEMA_REVISION) },
      },
      spec: {
        group: GROUP,
        scope: "Namespaced",
        names: {
          kind: kind.kind,
          listKind: `${kind.kind}List`,
          plural: kind.plural,
          singular: kind.kind.toLowerCase(),
          shortNames: [shortName],
          categories: ["drover"],
        },
        versions:
          scalable && typeof spec === "object" ? versionsKeepingReplicas(spec, versionWith) : [versionWith(spec)],
      },
    };
  });
}

/** Kubernetes takes a subset of OpenAPI, and has its own marks for unions and free-form objects. */
function structuralSchemaOf(kind: Kind): z.core.JSONSchema.BaseSchema {
  return z.toJSONSchema(kind.schema, {
    target: "openapi-3.0",
    io: "input",
    override({ jsonSchema, zodSchema }) {
      // CEL sees a default as it is written, before its own fields are defaulted.
      if (zodSchema instanceof z.ZodPrefault) jsonSchema.default = zodSchema.parse(undefined);
      delete jsonSchema.propertyNames;
      if (jsonSchema["x-kubernetes-preserve-unknown-fields"]) {
        delete jsonSchema.additionalProperties;
        delete jsonSchema.anyOf;
      }
      if (jsonSchema["x-kubernetes-int-or-string"]) jsonSchema.anyOf = [{ type: "integer" }, { type: "string" }];
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) {
        delete jsonSchema.minimum;
        delete jsonSchema.maximum;
        jsonSchema.format = "int64";
      }
    },
  });
}
