import * as z from "zod";
import { DURATION_PATTERN } from "./duration.ts";

export interface CelRule {
  rule: string;
  message: string;
  optionalOldSelf?: boolean;
}

/** Metadata for `.meta()`: rules that the API server enforces. */
export const cel = (...rules: CelRule[]): { "x-kubernetes-validations": CelRule[] } => ({
  "x-kubernetes-validations": rules,
});

export const immutable = (field: string): CelRule => ({ rule: "self == oldSelf", message: `${field} is immutable` });

/** Metadata for `.meta()`: a list whose items are unique by these fields. */
export const keyedBy = (...keys: string[]): Record<string, unknown> => ({
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": keys,
});

const DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const DNS_SUBDOMAIN = `${DNS_LABEL}([.]${DNS_LABEL})*`;
const NAME_PART = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const QUALIFIED_NAME = `^(${DNS_SUBDOMAIN}/)?${NAME_PART}$`;

export const objectName = z
  .string()
  .max(253)
  .regex(new RegExp(`^${DNS_SUBDOMAIN}$`));
export const providerName = z
  .string()
  .max(20)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/);
export const qualifiedName = z.string().max(317).regex(new RegExp(QUALIFIED_NAME));
export const labelValue = z
  .string()
  .max(63)
  .regex(new RegExp(`^(${NAME_PART})?$`));
export const duration = z.string().max(64).regex(DURATION_PATTERN);
export const timestamp = z.string().meta({ format: "date-time" });
export const count = z.int32().min(0);

/** Fields that only a driver understands. The API server keeps them as they are. */
export const opaque = z.record(z.string(), z.unknown()).meta({ "x-kubernetes-preserve-unknown-fields": true });

export const intOrPercent = z.union([count, z.string().regex(/^(100|[1-9]?[0-9])%$/)]).meta({
  "x-kubernetes-int-or-string": true,
  maxLength: 4,
  ...cel({
    rule: "type(self) == int ? self >= 0 : self.matches('^(100|[1-9]?[0-9])%$')",
    message: "must be a number that is not negative, or a percentage from 0% to 100%",
  }),
});
export type IntOrPercent = z.infer<typeof intOrPercent>;

export function amountOf(value: IntOrPercent, total: number, round: (exact: number) => number): number {
  return typeof value === "number" ? value : round((Number.parseInt(value, 10) * total) / 100);
}

const validKeys = {
  maxProperties: 64,
  ...cel({
    rule: "self.all(key, !format.qualifiedName().validate(key).hasValue())",
    message: "each key must be a qualified name, such as example.com/pool",
  }),
};
export const labels = z.record(z.string(), labelValue).meta(validKeys);
export const annotations = z.record(z.string(), z.string().max(16_384)).meta(validKeys);

export const taint = z.object({
  key: qualifiedName.describe("The taint's key."),
  value: labelValue.optional().describe("The taint's value."),
  effect: z
    .enum(["NoSchedule", "PreferNoSchedule", "NoExecute"])
    .describe("What it does to pods that do not tolerate it."),
});
export type Taint = z.infer<typeof taint>;

export const selector = z.object({
  matchLabels: labels.optional().describe("Labels that must have these values."),
  matchExpressions: z
    .array(
      z.object({
        key: qualifiedName.describe("The label."),
        operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]).describe("How the label relates to the values."),
        values: z.array(labelValue).max(16).optional().describe("The values, for In and NotIn."),
      }),
    )
    .max(16)
    .optional()
    .describe("Further requirements, all of which must hold."),
});
export type Selector = z.infer<typeof selector>;

export const condition = z.object({
  type: z.string().max(316).describe("What the condition is about."),
  status: z.enum(["True", "False", "Unknown"]).describe("Whether it holds."),
  reason: z.string().describe("Why, as one CamelCase word for programs."),
  message: z.string().describe("Why, for people."),
  lastTransitionTime: timestamp.describe("When the status last changed."),
  observedGeneration: z.int().optional().describe("The generation that it was computed from."),
});
export type Condition = z.infer<typeof condition>;

/** What every kind's status holds. */
export const commonStatus = {
  observedGeneration: z.int().optional().describe("The generation of the spec that this status describes."),
  conditions: z
    .array(condition)
    .meta(keyedBy("type"))
    .optional()
    .describe("Ready, Stalled when only a person can help, and what the object is waiting for."),
};

export const objectMeta = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  resourceVersion: z.string(),
  generation: z.number().optional(),
  creationTimestamp: z.string(),
  deletionTimestamp: z.string().optional(),
  deletionGracePeriodSeconds: z.number().optional(),
  labels: z.record(z.string(), z.string()).optional(),
  annotations: z.record(z.string(), z.string()).optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z
    .array(
      z.object({
        apiVersion: z.string(),
        kind: z.string(),
        name: z.string(),
        uid: z.string(),
        controller: z.boolean().optional(),
        blockOwnerDeletion: z.boolean().optional(),
      }),
    )
    .optional(),
});
export type ObjectMeta = z.infer<typeof objectMeta>;

export interface KubeObject {
  metadata: ObjectMeta;
}

/** Where a kind lives in the API, and how its objects are read. */
export interface Kind<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  schema: z.ZodType<T>;
  /** Reads ask the server for metadata alone. */
  metadataOnly?: boolean;
}
