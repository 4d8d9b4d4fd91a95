import * as z from "zod";
import type { ResolvedClass } from "../../api/machine-class.ts";
import { DriverError } from "../contract.ts";
import { familyOf } from "./hardware.ts";

const findings = z.object({
  image: z.object({
    id: z.string(),
    parameters: z.object({
      rootDeviceName: z.string(),
      /** For an alias: the image of each variant. */
      variants: z.record(z.string(), z.string()).optional(),
    }),
  }),
  parameters: z.object({
    securityGroupIds: z.array(z.string()),
    /** Each zone's subnets, and those of the class's instance types that it offers, if the class names any. */
    zones: z.array(
      z.object({ name: z.string(), subnetIds: z.array(z.string()), instanceTypes: z.array(z.string()).optional() }),
    ),
    /** For an alias: the families that boot each variant. A set keeps its images, and still learns of a new family. */
    families: z.record(z.string(), z.array(z.string())).optional(),
  }),
});

/** The part of a resolved class that only this driver reads. */
export type Findings = z.infer<typeof findings>;
export type Zone = Findings["parameters"]["zones"][number];

export function findingsOf(resolved: ResolvedClass): Findings {
  const { data } = findings.safeParse(resolved);
  if (!data) throw new DriverError("FailedPrecondition", "the class was not resolved by the AWS driver");
  return data;
}

/** The image that an instance type boots. Nothing where an alias has none for it. */
export function imageIdFor({ image, parameters }: Findings, instanceType: string): string | undefined {
  const { variants } = image.parameters;
  if (!variants) return image.id;
  const family = familyOf(instanceType);
  return Object.entries(variants).find(([variant]) => parameters.families?.[variant]?.includes(family))?.[1];
}
