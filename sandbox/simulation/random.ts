import { createRandom, type Random } from "../aws/random.ts";

export interface Dice extends Random {
  /** A whole number, with both ends included. */
  between(least: number, most: number): number;
  /** Throws when there is nothing to pick. */
  pick<T>(items: readonly T[]): T;
}

export function createDice(seed: number, stream: string): Dice {
  const random = createRandom(seed, stream);
  const between = (least: number, most: number): number => least + Math.floor(random.next() * (most - least + 1));
  return {
    ...random,
    between,
    pick(items) {
      for (const item of items.slice(between(0, items.length - 1))) return item;
      throw new Error("there is nothing to pick from");
    },
  };
}
