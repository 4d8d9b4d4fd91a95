import { LABEL } from "../../api/names.ts";
import type { InstanceType, Resources } from "../../api/offerings.ts";
import { resourcesOf } from "../../api/quantity.ts";
import { combine } from "../../scheduling/requests.ts";
import { byInstance, providerIDOf } from "../nodes.ts";
import { labelOf, nameOf } from "../objects.ts";
import type { Memory } from "./memory.ts";
import type { Supply } from "./view.ts";

/** A kubelet reports these from the start. Extended resources come later, from device plugins. */
const LEARNED = ["cpu", "memory", "pods", "ephemeral-storage"];

/** By set, since another image or other user data may reserve more. Of several Nodes, the least counts. */
export function sizesIn({ sets, machines, nodes, memory }: Supply): Memory["sizes"] {
  const nodeOf = byInstance(nodes, providerIDOf);
  const seen: Memory["sizes"] = {};
  for (const machine of machines) {
    const node = labelOf(machine, LABEL.pool) === undefined ? undefined : nodeOf(machine.spec.providerID);
    const [set, type] = [labelOf(machine, LABEL.set), labelOf(machine, LABEL.instanceType)];
    const reported = Object.entries(resourcesOf(node?.status.allocatable));
    const real = Object.fromEntries(reported.filter(([name, amount]) => LEARNED.includes(name) && amount > 0));
    if (!set || !type || !real.memory) continue;
    seen[set] = { ...seen[set], [type]: combine(seen[set]?.[type] ?? real, real, (a, b) => Math.min(a || b, b || a)) };
  }
  const known = sets.map(nameOf).filter((set) => seen[set] ?? memory.sizes[set]);
  return Object.fromEntries(known.map((set) => [set, { ...memory.sizes[set], ...seen[set] }]));
}

/** A type that has had no Node yet is taken to fall as far short of its estimated memory as the worst that has. */
export function withSizes(types: InstanceType[], sizes: Record<string, Resources> | undefined): InstanceType[] {
  if (!sizes) return types;
  const shares = types.map(({ name, allocatable }) => (sizes[name]?.memory ?? Infinity) / (allocatable.memory || 1));
  const share = Math.min(1, ...shares);
  return types.map((type) => {
    const memory = Math.floor((type.allocatable.memory ?? 0) * share);
    return { ...type, allocatable: { ...type.allocatable, memory, ...sizes[type.name] } };
  });
}
