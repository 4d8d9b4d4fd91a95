import type { Bootstrap } from "../../api/machine-class.ts";
import { aliasOf } from "./alias.ts";
import type { AwsSpec } from "./spec.ts";

/** The field of a providerSpec that cannot work with the class's type of bootstrap, and why. */
export function misfitOf(
  { image, instanceStore }: Pick<AwsSpec, "image" | "instanceStore">,
  type: Bootstrap["type"] | undefined,
): { field: string; message: string } | undefined {
  const has = type ? `the class has ${type}` : "the class has no bootstrap";
  const system = aliasOf(image)?.system;
  if (system && type !== system && type !== "Custom") {
    return { field: "image", message: `${image} needs the bootstrap type ${system} or Custom, and ${has}` };
  }
  if (instanceStore && type !== "AL2023" && type !== "Bottlerocket") {
    return { field: "instanceStore", message: `needs the bootstrap type AL2023 or Bottlerocket, and ${has}` };
  }
  return undefined;
}
