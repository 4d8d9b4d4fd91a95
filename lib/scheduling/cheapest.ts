import { costOf, type Draft } from "./drafts.ts";
import type { Market } from "./first-fit.ts";
import { pack } from "./pack.ts";
import type { Demand } from "./pods.ts";
import { blended } from "./queue.ts";
import { unpack } from "./workloads.ts";

/** The same pods on cheaper machines. Neither the given drafts nor the returned ones are committed. */
export function cheapest(market: Market, drafts: Draft[], _queue: Demand[]): Draft[] {
  const unpacked = unpack(market, drafts);
  const { machines } = pack(unpacked, {
    runs: blended(unpacked.workloads),
    patience: 32,
    tolerance: 0.02,
    effort: 1e6,
  });
  return machines && costOf(machines) < costOf(drafts) ? machines : drafts;
}
