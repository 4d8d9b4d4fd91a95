import { z } from "zod";

/** EC2 allows 50 tags, and Drover needs up to 11 of them. */
const MAX_TAGS = 35;
const MAX_TARGET_GROUPS = 5;
const RESERVED_TAG = /^(aws:|drover\.io\/|kubernetes\.io\/cluster\/)/i;

const idOf = (prefix: string): z.ZodString =>
  z.string().regex(new RegExp(`^${prefix}-[0-9a-z]+$`), `must be an id that starts with ${prefix}-`);

const arnOf = (service: string, resource: string): z.ZodString =>
  z
    .string()
    .max(256)
    .regex(
      new RegExp(`^arn:aws[-a-z]*:${service}:[-a-z0-9]*:\\d{12}:(${resource})/[-\\w+=,.@/]+$`),
      `must be an ARN of the form arn:aws:${service}:REGION:ACCOUNT:${resource}/...`,
    );

const byId = (id: z.ZodString) => z.strictObject({ type: z.literal("ID"), id });
const byArn = (arn: z.ZodString) => z.strictObject({ type: z.literal("ARN"), arn });

// An empty list of filters would match everything in the account.
const byFilters = z.strictObject({
  type: z.literal("Filters"),
  filters: z
    .array(z.strictObject({ name: z.string().min(1).max(256), values: z.array(z.string().max(256)).min(1).max(20) }))
    .min(1)
    .max(10),
});

const ec2Reference = (prefix: string, resource: string) =>
  z.discriminatedUnion("type", [byId(idOf(prefix)), byArn(arnOf("ec2", resource)), byFilters]);
export type Reference = z.infer<ReturnType<typeof ec2Reference>>;

const volume = z
  .strictObject({
    /** Absent: the image's root device. */
    deviceName: z
      .string()
      .regex(/^(\/dev\/)?[a-z][a-z0-9]{1,15}$/, "must be a device name, such as /dev/xvdb")
      .optional(),
    sizeGiB: z.int().min(1).max(65_536).optional(),
    type: z.enum(["gp3", "gp2", "io1", "io2", "st1", "sc1", "standard"]).default("gp3"),
    iops: z.int().min(100).max(256_000).optional(),
    throughput: z.int().min(125).max(2000).optional(),
    encrypted: z.boolean().default(true),
    kmsKey: z
      .discriminatedUnion("type", [byId(z.string().min(1).max(256)), byArn(arnOf("kms", "key|alias"))])
      .optional(),
    snapshot: byId(idOf("snap")).optional(),
    deleteOnTermination: z.boolean().default(true),
  })
  .superRefine(({ type, iops, throughput, encrypted, kmsKey }, context) => {
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: "custom", path: [field], message });
    const needsIops = type === "io1" || type === "io2";
    if (needsIops && !iops) refuse("iops", `is required for ${type}`);
    if (iops && !needsIops && type !== "gp3") refuse("iops", "is only for gp3, io1 and io2");
    if (throughput && type !== "gp3") refuse("throughput", "is only for gp3");
    if (kmsKey && !encrypted) refuse("kmsKey", "needs encrypted: true");
  });
export type Volume = z.infer<typeof volume>;

const tags = z.record(z.string(), z.string().max(256)).superRefine((all, context) => {
  const keys = Object.keys(all);
  if (keys.length > MAX_TAGS) context.addIssue({ code: "custom", message: `may hold at most ${MAX_TAGS} tags` });
  for (const key of keys) {
    const refuse = (message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (key.length < 1 || key.length > 128) refuse("a tag's key has 1 to 128 characters");
    if (RESERVED_TAG.test(key))
      refuse("is reserved: a class cannot set drover.io/, kubernetes.io/cluster/ or aws: tags");
  }
});

const placement = z
  .strictObject({
    groupName: z.string().min(1).max(255).optional(),
    partitionNumber: z.int().min(1).max(7).optional(),
    tenancy: z.enum(["default", "dedicated"]).optional(),
  })
  .refine(({ groupName, partitionNumber }) => groupName || !partitionNumber, {
    path: ["partitionNumber"],
    error: "needs a groupName",
  });

const capacityReservation = z.discriminatedUnion("type", [
  z.strictObject({ type: z.enum(["Open", "None"]) }),
  byId(idOf("cr")),
  byArn(arnOf("resource-groups", "group")),
]);

const price = z
  .union([z.string(), z.number()], "must be a price in US dollars an hour")
  .refine((value) => /^\d+(\.\d+)?$/.test(String(value)) && Number(value) > 0.001, "must be a price above 0.001");

const fields = z.strictObject({
  image: z
    .string()
    .max(2048)
    .regex(
      /^(ami-[0-9a-z]+|ssm:\/[-\w./]+(:[-\w.]+)?)$/,
      "must be an AMI id, or ssm:/path of a parameter that holds one",
    ),
  instanceTypes: z
    .array(z.string().regex(/^[a-z][-a-z0-9]*\.[-a-z0-9]+$/, "must be an instance type, such as m6i.large"))
    .min(1)
    .max(40)
    .refine((types) => new Set(types).size === types.length, "names a type twice"),
  capacityType: z.enum(["OnDemand", "Spot", "SpotWithFallback"]).default("OnDemand"),
  subnets: z.array(ec2Reference("subnet", "subnet")).min(1).max(16),
  securityGroups: z.array(ec2Reference("sg", "security-group")).min(1).max(16),
  instanceProfile: z
    .union(
      [z.string().regex(/^[-\w+=,.@]{1,128}$/), byArn(arnOf("iam", "instance-profile"))],
      "must be a profile's name, or {type: ARN, arn}",
    )
    .optional(),
  volumes: z.array(volume).max(16).default([]),
  tags: tags.default({}),
  keyName: z.string().min(1).max(255).optional(),
  metadataOptions: z
    .strictObject({
      httpTokens: z.enum(["required", "optional"]).default("required"),
      httpPutResponseHopLimit: z.int().min(1).max(64).default(1),
    })
    .prefault({}),
  publicIP: z.boolean().optional(),
  sourceDestCheck: z.boolean().default(true),
  detailedMonitoring: z.boolean().optional(),
  placement: placement.optional(),
  capacityReservation: capacityReservation.optional(),
  maxPrice: price.optional(),
  targetGroups: z
    .array(byArn(arnOf("elasticloadbalancing", "targetgroup")))
    .max(MAX_TARGET_GROUPS)
    .default([]),
});

/** A field that could have no effect is refused, like an unknown one. */
export const providerSpec = fields
  .refine((spec) => spec.maxPrice === undefined || spec.capacityType !== "OnDemand", {
    path: ["maxPrice"],
    error: "is only for Spot and SpotWithFallback",
  })
  .refine((spec) => spec.capacityReservation === undefined || spec.capacityType !== "Spot", {
    path: ["capacityReservation"],
    error: "is only for OnDemand and SpotWithFallback",
  });
export type AwsSpec = z.infer<typeof providerSpec>;

/** The name or id that ends an ARN. */
export const resourceOf = (arn: string): string => arn.slice(arn.lastIndexOf("/") + 1);
