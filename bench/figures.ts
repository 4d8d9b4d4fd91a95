export interface Figure {
  name: string;
  value: number;
  unit: string;
  /** The most that it may be. A figure without one is only shown. */
  target?: number;
  /** The time that a bare client took for the Kubernetes writes that the job cannot do without, in the same unit. */
  floor?: number;
}

export interface Row {
  work: string;
  figures: Figure[];
}

export const figure = (name: string, value: number, unit: string, target?: number, floor?: number): Figure => ({
  name,
  value,
  unit,
  target,
  floor,
});

export const holds = ({ value, target = Infinity }: Figure): boolean => value <= target;

/** By nearest rank. */
export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1] ?? Number.NaN;
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const from = performance.now();
  await work();
  return performance.now() - from;
}

function amount(value: number, unit: string): string {
  if (unit === "$") return `$${value.toFixed(2)}`;
  const digits = value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return `${value.toLocaleString("en-US", digits)} ${unit}`.trim();
}

export function render({ work, figures }: Row): string {
  const lines = figures.map((each) => {
    const { name, value, unit, target, floor } = each;
    const columns = [
      `  ${name.padEnd(52)}${amount(value, unit).padStart(12)}`,
      (floor === undefined ? "" : `floor ${amount(floor, unit)}`).padEnd(15),
      target === undefined ? "" : `${holds(each) ? "within" : "MISSES"} ${amount(target, unit)}`,
    ];
    return columns.join("   ").trimEnd();
  });
  return [work, ...lines, ""].join("\n");
}
