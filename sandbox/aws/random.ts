export interface Random {
  /** In [0, 1). */
  next(): number;
  chance(probability: number): boolean;
  hex(digits: number): string;
  uuid(): string;
  bytes(count: number): Uint8Array;
}

/** FNV-1a. */
export function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}

/** The sfc32 generator. Streams of one seed are independent, so that a draw in one shifts no other. */
export function createRandom(seed: number, stream: string): Random {
  let [a, b, c, counter] = [hashOf(stream), hashOf(String(seed)), hashOf(`${seed}/${stream}`), 1];
  const word = (): number => {
    const result = (a + b + counter++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + result) | 0;
    return result >>> 0;
  };
  for (let round = 0; round < 12; round++) word();

  const next = (): number => word() / 2 ** 32;
  const hex = (digits: number): string => {
    let text = "";
    while (text.length < digits) text += (word() >>> 4).toString(16).padStart(7, "0");
    return text.slice(0, digits);
  };
  return {
    next,
    chance: (probability) => probability > 0 && next() < probability,
    hex,
    uuid: () => `${hex(8)}-${hex(4)}-4${hex(3)}-a${hex(3)}-${hex(12)}`,
    bytes: (count) => Uint8Array.from({ length: count }, () => word() & 0xff),
  };
}
