import type { InstanceType, Offering, Resources } from "../api/offerings.ts";
import type { PlanPool } from "./types.ts";

/** What is left of one limit of a pool, or of one capacity reservation. */
export interface Allowance {
  name: string;
  left: number;
}

export interface Charge {
  allowance: Allowance;
  amount: number;
}

/** Sums of prices are not exact. */
const ROUNDING = 1e-9;

export function countedOf({ capacity }: InstanceType, { price }: Offering): Resources {
  return { ...capacity, machines: 1, hourlyCost: price };
}

export const allowancesOf = ({ limits }: PlanPool): Allowance[] =>
  Object.entries(limits).map(([name, left]) => ({ name, left }));

export function chargesOf(allowances: Allowance[], { capacity }: InstanceType, { price }: Offering): Charge[] {
  return allowances.map((allowance) => {
    const { name } = allowance;
    return { allowance, amount: name === "machines" ? 1 : name === "hourlyCost" ? price : (capacity[name] ?? 0) };
  });
}

/** The first charge that cannot be paid, even with what `refund` gives back. */
export function overLimit(charges: Charge[], refund: Charge[] = []): Charge | undefined {
  for (const charge of charges) {
    const { allowance, amount } = charge;
    if (amount === 0 || amount <= allowance.left + ROUNDING) continue;
    const back = refund.find((other) => other.allowance === allowance)?.amount ?? 0;
    if (amount > allowance.left + back + ROUNDING) return charge;
  }
  return undefined;
}

export function pay(charges: Charge[], times: 1 | -1): void {
  for (const { allowance, amount } of charges) allowance.left -= times * amount;
}
