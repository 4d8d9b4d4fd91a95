import * as z from "zod";
import type { ResolvedClass } from "../../api/machine-class.ts";
import { DriverError } from "../contract.ts";

const findings = z.object({
  image: z.object({ id: z.string(), parameters: z.object({ rootDeviceName: z.string() }) }),
  parameters: z.object({
    securityGroupIds: z.array(z.string()),
    /** Each zone's subnets, and those of the class's instance types that it offers. */
    zones: z.array(z.object({ name: z.string(), subnetIds: z.array(z.string()), instanceTypes: z.array(z.string()) })),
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
