import * as z from "zod";
import { type Kind, labelValue, objectMeta, objectName, qualifiedName } from "../../api/common.ts";
import { bootstrap } from "../../api/machine-class.ts";
import { API_VERSION, GROUP } from "../../api/names.ts";
import { closest, type Problem } from "../../config/problems.ts";
import { misfitOf } from "../../drivers/aws/bootstrap-fit.ts";
import { providerSpec } from "../../drivers/aws/spec.ts";
import { CLUSTER_NAME } from "../../hosting/settings.ts";
import { isJsonObject, type JsonObject } from "../../kube/merge-patch.ts";
import { mixedArchitectures } from "./architectures.ts";
import { schemaProblems } from "./issues.ts";
import { limitProblems, requirementWarnings } from "./pools.ts";
import type { Written } from "./read.ts";
import { placesIn, ruleProblems } from "./rules.ts";
import { definitions, KINDS } from "./schemas.ts";
import { budgetWarnings, windowProblems } from "./timing.ts";

const qualifiedKeys = (values: z.ZodString) =>
  z.record(z.string(), values).superRefine((all, context) => {
    for (const key of Object.keys(all).filter((each) => !qualifiedName.safeParse(each).success)) {
      context.addIssue({
        code: "custom",
        path: [key],
        message: "a key must be a qualified name, such as example.com/pool",
      });
    }
  });

/** What a person writes, and what `kubectl get` adds. */
const writtenMeta = z
  .strictObject({
    ...objectMeta.partial().shape,
    name: objectName.optional(),
    generateName: z.string().optional(),
    namespace: z.string().regex(CLUSTER_NAME).optional(),
    labels: qualifiedKeys(labelValue).optional(),
    annotations: qualifiedKeys(z.string()).optional(),
    managedFields: z.unknown().optional(),
    selfLink: z.string().optional(),
  })
  .refine(({ name, generateName }) => name ?? generateName, "needs a name");

const STORED = { uid: "", resourceVersion: "", creationTimestamp: "" };

export interface Findings {
  /** What the API server would refuse. */
  refused: Problem[];
  /** What it would admit, and Drover would then report as Stalled. */
  stalling: Problem[];
  /** What is valid, and may not do what was meant. */
  warnings: Problem[];
  /** The providers whose providerSpec only their own driver can check. */
  unchecked: string[];
  /** The classes that it is or holds whose instance types no one image can boot. */
  mixed: Problem[];
  /** Those that name no instance type, which only a pool can use. */
  typeless: Problem[];
  /** The names of the MachineClasses that it makes machines of. */
  classRefs: string[];
}

function misfits(spec: JsonObject, written: unknown, path: Problem["path"]): Problem[] {
  const fields = providerSpec.safeParse(spec).data;
  const { success, data } = bootstrap.optional().safeParse(written ?? undefined);
  const misfit = fields && success ? misfitOf(fields, data?.type) : undefined;
  return misfit
    ? [{ path: [...path, misfit.field], message: misfit.message, remedy: "change it, or bootstrap.type" }]
    : [];
}

/** Undefined for an object that is not meant to be Drover's. */
export function checkResource({ apiVersion, kind, object }: Omit<Written, "locate">): Findings | undefined {
  const known = KINDS.find((each) => each.kind === kind);
  const only = (problem: Problem): Findings => ({
    refused: [problem],
    stalling: [],
    warnings: [],
    unchecked: [],
    mixed: [],
    typeless: [],
    classRefs: [],
  });
  if (known && apiVersion === API_VERSION) return checkAs(known, object);
  if (known) {
    const remedy = `write ${API_VERSION}, or convert another controller's resource with \`drover import\``;
    return only({ path: ["apiVersion"], message: "is not Drover's", remedy });
  }
  if (!apiVersion.startsWith(`${GROUP}/`)) return undefined;
  const kinds = KINDS.map((each) => each.kind);
  const meant = closest(kind, kinds);
  return only({
    path: ["kind"],
    message: "unknown kind",
    remedy: meant ? `did you mean "${meant}"?` : `use one of ${kinds.join(", ")}`,
  });
}

function checkAs(kind: Kind, { status: _, ...object }: JsonObject): Findings {
  const schema = definitions().get(kind.kind)?.schema ?? {};
  const written = [...placesIn(object, schema)];
  const name = z.object({ name: z.string() }).safeParse(object.metadata).data?.name ?? "";
  const stored = { metadata: { name, ...STORED }, spec: object.spec };

  const unknown = written.flatMap(({ path, value, schema: { properties } }) => {
    const keys =
      properties && isJsonObject(value) ? Object.keys(value).filter((key) => !Object.hasOwn(properties, key)) : [];
    return keys.length > 0 ? [{ code: "unrecognized_keys" as const, keys, path, message: "" }] : [];
  });
  const defaulted = kind.schema.safeParse(stored).data;
  const places = defaulted ? [...placesIn({ ...defaulted, status: undefined }, schema)] : [];
  const classes = written.flatMap(({ path, value, schema: { properties } }) =>
    properties?.providerSpec && isJsonObject(value) && isJsonObject(value.providerSpec)
      ? [
          {
            path: [...path, "providerSpec"],
            provider: String(value.provider ?? "aws"),
            spec: value.providerSpec,
            boot: value.bootstrap,
          },
        ]
      : [],
  );
  const ofAws = classes.filter(({ provider }) => provider === "aws");
  return {
    refused: [
      ...schemaProblems(writtenMeta, object.metadata, ["metadata"]),
      ...schemaProblems(kind.schema, stored, [], unknown),
      ...places.flatMap(ruleProblems),
    ],
    stalling: [
      ...ofAws.flatMap(({ path, spec }) => schemaProblems(providerSpec, spec, path)),
      ...ofAws.flatMap(({ path, spec, boot }) => misfits(spec, boot, path)),
      ...places.flatMap(windowProblems),
      ...places.flatMap(limitProblems),
    ],
    warnings: [...places.flatMap(budgetWarnings), ...places.flatMap(requirementWarnings)],
    unchecked: classes.map(({ provider }) => provider).filter((provider) => provider !== "aws"),
    mixed: ofAws.flatMap(({ path, spec }) => mixedArchitectures(spec, path)),
    typeless: ofAws
      .filter(({ spec }) => spec.instanceTypes === undefined && providerSpec.safeParse(spec).success)
      .map(({ path }) => ({
        path: [...path, "instanceTypes"],
        message: "is missing",
        remedy: "name some types: only a MachinePool chooses its own",
      })),
    classRefs: written.flatMap(({ path, value }) =>
      path.at(-2) === "classRef" && path.at(-1) === "name" ? [String(value)] : [],
    ),
  };
}
