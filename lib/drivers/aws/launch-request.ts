import type { CapacityType } from "../../api/machine-class.ts";
import type { CreateRequest } from "../contract.ts";
import type { AwsSpec } from "./spec.ts";

export type Launch = CreateRequest<AwsSpec> & { count: number; capacityType: CapacityType };

/** One instance type in one zone. */
export interface Pool {
  instanceType: string;
  /** Under an alias, where the launch template's image may not be this type's. */
  imageId?: string;
  zone: string;
  subnetId: string;
  subnetsOfZone: string[];
}
