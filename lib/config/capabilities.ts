import type { Capability } from "../drivers/cloud.ts";
import type { Installation } from "./installation.ts";
import type { Problem } from "./problems.ts";

/** What one driver must have to serve a loop. The loops that are not here work with any driver. */
const NEEDS = new Map<string, Capability[]>([
  ["upgrade", ["hostCommands"]],
  ["etcd", ["hostCommands"]],
  ["cloud-node", ["nodes"]],
  ["cloud-node-lifecycle", ["nodes"]],
  ["volume", ["nodes"]],
  ["route", ["nodes", "routes"]],
  ["service", ["nodes", "loadBalancers"]],
]);

/**
 * The loops that a cluster names and none of its drivers can serve. `*` asks only for what they can do. `declared` has
 * the capabilities of the providers besides aws, which has them all.
 */
export function unservedLoops(
  { clusters }: Installation,
  declared: ReadonlyMap<string, readonly Capability[]>,
): Problem[] {
  return clusters.flatMap(({ entry: { loops, providers } }, i) =>
    loops.flatMap((loop) => {
      const needs = NEEDS.get(loop) ?? [];
      const names = providers.map(({ name }) => name);
      const serves = (name: string): boolean =>
        name === "aws" || needs.every((need) => declared.get(name)?.includes(need));
      if (names.some(serves)) return [];
      return {
        path: ["clusters", i, "loops"],
        message: `none of its providers (${names.join(", ")}) can serve the loop "${loop}"`,
        remedy: `remove the loop, or add a provider with the capabilities ${needs.join(" and ")}, such as aws`,
      };
    }),
  );
}
