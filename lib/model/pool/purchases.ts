import type { Machine } from "../../api/machine.ts";
import { ANNOTATION } from "../../api/names.ts";
import { type BoughtOffering, boughtOffering, type Purchase, purchase } from "../../api/purchase.ts";
import { jsonAnnotation } from "../../kube/annotations.ts";

export const purchaseOf = (machine: Machine): Purchase | undefined =>
  jsonAnnotation(machine, ANNOTATION.purchase, purchase);

export const offeringOf = (machine: Machine): BoughtOffering | undefined =>
  jsonAnnotation(machine, ANNOTATION.offering, boughtOffering);
