import { readOfferings } from "../../actions/offerings.ts";
import type { Pool } from "../../api/launch-status.ts";
import type { Machine } from "../../api/machine.ts";
import { MachineClasses } from "../../api/machine-class.ts";
import type { Binding } from "../../api/machine-launch.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import type { InstanceType } from "../../api/offerings.ts";
import type { BoughtOffering } from "../../api/purchase.ts";
import { offerFor, waitsForQuota } from "../../model/pool/offers.ts";
import { offeringFor, purchaseOf } from "../../model/pool/purchases.ts";
import type { Step } from "../../runtime/step.ts";
import { batchesOf, LAUNCHES_PER_STEP, type LaunchPlan, MACHINES_PER_STEP, type Waiting } from "./plan.ts";

/** The launches of a pool's set: one for each zone, kind of capacity and choice of types that was bought. */
export function planPurchases(
  set: MachineSet,
  waiting: Waiting[],
  atRisk: Pool[],
  batchSize: number,
  now: number,
): LaunchPlan {
  const status = set.status.launch ?? {};
  const placed = waiting.slice(0, MACHINES_PER_STEP).map((entry) => {
    const offer = offerFor(entry.machine, set, now, atRisk);
    return { ...entry, offer: offer && { ...offer, capacityTypes: purchaseOf(entry.machine)?.capacityTypes } };
  });
  const groups = batchesOf(
    placed.filter(({ offer }) => offer && !waitsForQuota(offer, status, now)),
    status,
    batchSize,
    now,
  );
  return {
    groups: groups.slice(0, LAUNCHES_PER_STEP),
    // The set gives the others up, so they must not make the next purchase wait.
    unplaced: placed.filter(({ offer, preferredOnly }) => !offer && preferredOnly),
    hasGivenUp: placed.some(({ offer }) => !offer),
    awaitingZone: [],
    hasMore: groups.length > LAUNCHES_PER_STEP || (groups.length > 0 && waiting.length > MACHINES_PER_STEP),
  };
}

export type OfferingReader = (machine: Machine, got: Binding) => Promise<BoughtOffering | undefined>;

/** Reads a class's offerings at most once, and only for a Machine that was bought. */
export function offeringReader(step: Step): OfferingReader {
  let reading: Promise<InstanceType[] | undefined> | undefined;
  return async (machine, got) => {
    const [bought, { classRef }] = [purchaseOf(machine), machine.spec];
    if (!bought || !classRef) return undefined;
    reading ??= step.control.get(MachineClasses, classRef.name).then((found) => found && readOfferings(step, found));
    return offeringFor(bought, got, (await reading) ?? []);
  };
}
