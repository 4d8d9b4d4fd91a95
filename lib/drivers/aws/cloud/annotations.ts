import * as z from "zod";
import type { BalancerReply } from "../../cloud.ts";
import { DriverError } from "../../contract.ts";

const PREFIX = "service.beta.kubernetes.io/aws-load-balancer-";

const word = <const Words extends [string, ...string[]]>(...words: Words) =>
  z
    .string()
    .toLowerCase()
    .pipe(z.enum(words, `write ${words.join(" or ")}`));
const flag = word("true", "false").transform((value) => value === "true");
const whole = (least: number, most: number) =>
  z
    .string()
    .refine((text) => /^[0-9]+$/.test(text) && +text >= least && +text <= most, `write a number, ${least} to ${most}`)
    .transform(Number);
const list = z.string().transform((text) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean),
);
const pairs = list
  .refine((items) => items.every((item) => /^[^=]+=/.test(item)), "write key=value pairs, with commas between them")
  .transform((items) =>
    Object.fromEntries(
      items.map((item) => [item.slice(0, item.indexOf("=")).trim(), item.slice(item.indexOf("=") + 1).trim()]),
    ),
  );

/** Each annotation that is supported, without its prefix. */
const settings = z
  .object({
    type: word("nlb", "external"),
    "nlb-target-type": word("instance"),
    // The oldest spelling of "true" is a network.
    internal: z.preprocess((value) => (value === "0.0.0.0/0" ? "true" : value), flag),
    scheme: word("internal", "internet-facing"),
    subnets: list,
    "eip-allocations": list,
    "ssl-cert": list,
    "ssl-ports": list,
    "ssl-negotiation-policy": z.string(),
    "backend-protocol": word("tcp", "ssl", "tls", "http", "https"),
    "proxy-protocol": word("*"),
    "cross-zone-load-balancing-enabled": flag,
    "access-log-enabled": flag,
    "access-log-s3-bucket-name": z.string(),
    "access-log-s3-bucket-prefix": z.string(),
    attributes: pairs,
    "target-group-attributes": pairs,
    "additional-resource-tags": pairs.refine(
      (tags) => !Object.keys(tags).some((key) => /^(aws:|drover\.io\/|kubernetes\.io\/)/i.test(key)),
      "the keys aws:…, drover.io/… and kubernetes.io/… are reserved",
    ),
    "healthcheck-protocol": word("tcp", "http", "https"),
    "healthcheck-port": z.union([z.literal("traffic-port"), whole(1, 65_535)], "write a port, or traffic-port"),
    "healthcheck-path": z.string().startsWith("/", "start it with a slash"),
    "healthcheck-interval": whole(5, 300),
    "healthcheck-timeout": whole(2, 120),
    "healthcheck-healthy-threshold": whole(2, 10),
    "healthcheck-unhealthy-threshold": whole(2, 10),
  })
  .partial();
export type Settings = z.infer<typeof settings>;

/** To go on without one of these would let in more than the Service's author meant to. */
const RESTRICTIONS = ["security-groups", "security-group-prefix-lists"];
/** These choose how to build, and what Drover builds in their place still serves the Service. */
const PREFERENCES = ["type", "nlb-target-type"];

export const badAnnotation = (name: string, why: string): DriverError =>
  new DriverError("InvalidArgument", `${PREFIX}${name}: ${why}`);

export const unsupported = (name: string, what: string): BalancerReply["warnings"][number] => ({
  reason: "UnsupportedAnnotation",
  message: `${PREFIX}${name}: ${what}`,
});

/** The values by which the AWS Load Balancer Controller claims a Service that has no class. */
export const isForAnotherController = (annotations: Record<string, string>): boolean =>
  ["external", "nlb-ip"].includes(annotations[`${PREFIX}type`] ?? "");

export function readSettings(annotations: Record<string, string>): {
  settings: Settings;
  warnings: BalancerReply["warnings"];
} {
  const given: Record<string, string> = {};
  const warnings: BalancerReply["warnings"] = [];
  for (const [key, text] of Object.entries(annotations)) {
    const [name, value] = [key.slice(PREFIX.length), text.trim()];
    if (!key.startsWith(PREFIX) || value === "") continue;
    if (RESTRICTIONS.includes(name)) throw badAnnotation(name, "is not supported; use loadBalancerSourceRanges");
    if (!Object.hasOwn(settings.shape, name)) warnings.push(unsupported(name, "is not supported, and is ignored"));
    else if (PREFERENCES.includes(name) && !settings.safeParse({ [name]: value }).success) {
      warnings.push(unsupported(name, `${JSON.stringify(value)} is not supported; an NLB sends to node ports`));
    } else given[name] = value;
  }
  const parsed = settings.safeParse(given);
  if (parsed.success) return { settings: parsed.data, warnings };
  const [issue] = parsed.error.issues;
  const name = String(issue?.path[0]);
  throw badAnnotation(name, `${JSON.stringify(given[name]?.slice(0, 100))} is not valid; ${issue?.message}`);
}
