import { BlockList, isIP } from "node:net";

interface Network {
  address: string;
  bits: number;
  family: "ipv4" | "ipv6";
}

function parse(cidr: string): Network | undefined {
  const [, address = "", length] = /^([0-9a-fA-F.:]+)\/(0|[1-9][0-9]{0,2})$/.exec(cidr) ?? [];
  const version = isIP(address);
  const bits = Number(length);
  if (version === 0 || bits > (version === 4 ? 32 : 128)) return undefined;
  return { address, bits, family: version === 4 ? "ipv4" : "ipv6" };
}

export const isCidr = (text: string): boolean => parse(text) !== undefined;

/** A CIDR that is less than the whole internet. */
export const isNetwork = (text: string): boolean => (parse(text)?.bits ?? 0) > 0;

/** Whether every address of `inner` is in `outer`. What is no CIDR is in nothing. */
export function isWithin(inner: string, outer: string): boolean {
  const [small, large] = [parse(inner), parse(outer)];
  if (!small || !large || small.family !== large.family || small.bits < large.bits) return false;
  const addresses = new BlockList();
  addresses.addSubnet(large.address, large.bits, large.family);
  return addresses.check(small.address, small.family);
}

/** An IPv4 CIDR with its host bits cleared: `10.1.2.3/8` is `10.0.0.0/8`. Undefined for anything else. */
export function ipv4NetworkOf(cidr: string): string | undefined {
  const network = parse(cidr);
  if (network?.family !== "ipv4") return undefined;
  const kept = (octet: number): number => Math.min(8, Math.max(0, network.bits - 8 * octet));
  const octets = network.address.split(".").map((value, i) => Number(value) & (0xff00 >> kept(i)));
  return `${octets.join(".")}/${network.bits}`;
}
