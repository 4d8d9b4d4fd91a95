import type { Resources } from "./offerings.ts";

const QUANTITY = /^\+?(\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+)|([KMGTPE])i|([numkMGTPE]))?$/;
const EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** A Kubernetes quantity in the unit of `Resources`, rounded up as the scheduler does. */
export function parseQuantity(resource: string, quantity: string | number): number {
  const [, digits, exponent, binary, decimal] = QUANTITY.exec(String(quantity)) ?? [];
  if (digits === undefined) throw new Error(`${JSON.stringify(quantity)} is not a quantity of ${resource}`);
  // Shifting the text is exact, where 0.07 * 1000 is not.
  const shift = Number(exponent ?? EXPONENTS[decimal ?? ""] ?? 0) + (resource === "cpu" ? 3 : 0);
  return Math.ceil(Number(`${digits}e${shift}`) * 1024 ** (binary ? "KMGTPE".indexOf(binary) + 1 : 0));
}

export function resourcesOf(quantities: Record<string, string | number> = {}): Resources {
  const resources: Resources = {};
  for (const [name, value] of Object.entries(quantities)) resources[name] = parseQuantity(name, value);
  return resources;
}

const rounded = (amount: number): number => Number(amount.toFixed(3));

/** An amount of `Resources` for people. */
export function formatQuantity(resource: string, amount: number): string {
  if (resource === "cpu") return amount % 1000 === 0 ? `${amount / 1000}` : `${amount}m`;
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource) || amount < 2 ** 20) return `${rounded(amount)}`;
  return amount % 2 ** 30 === 0 ? `${amount / 2 ** 30}Gi` : `${Math.round(amount / 2 ** 20)}Mi`;
}
