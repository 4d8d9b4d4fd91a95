import * as z from "zod";
import type { Driver, ProviderDriver } from "./contract.ts";

const METHODS = ["createMachine", "deleteMachine", "getMachineStatus", "listMachines", "getVolumeIDs"] as const;
/** Too long only delays the end of an unclear launch. Too short launches twice. */
const DEFAULT_READ_LAG_SECONDS = 300;

/** Checks what an author wrote, which may be plain JavaScript or an instance of a class, and fills in its defaults. */
export function completeDriver<Spec>(driver: ProviderDriver<Spec>, name: string): Driver<Spec> {
  const missing = [
    ...METHODS.filter((method) => typeof driver[method] !== "function"),
    ...(driver.specSchema instanceof z.ZodType ? [] : ["specSchema (a Zod 4 schema)"]),
  ];
  if (missing.length > 0) throw new Error(`the driver of the provider ${name} lacks ${missing.join(", ")}`);
  if (driver.name !== undefined && driver.name !== name) {
    throw new Error(`the driver is named ${driver.name}, and was added as the provider ${name}`);
  }

  const completed = { name, readLagSeconds: driver.readLagSeconds ?? DEFAULT_READ_LAG_SECONDS };
  for (let layer: object = driver; layer && layer !== Object.prototype; layer = Object.getPrototypeOf(layer)) {
    for (const key of Object.getOwnPropertyNames(layer).filter((each) => !(each in completed))) {
      const member: unknown = Reflect.get(driver, key);
      Reflect.set(completed, key, typeof member === "function" ? member.bind(driver) : member);
    }
  }
  return { ...driver, ...completed };
}
