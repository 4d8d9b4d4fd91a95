import type { Reservation } from "../../api/machine-set.ts";
import { ANNOTATION } from "../../api/names.ts";
import { hasJoined, zoneOf } from "../../model/machine/facts.ts";
import { annotationOf, nameOf } from "../../model/objects.ts";
import { isVoluntary } from "../../model/set/members.ts";
import { awaitedBy } from "../../model/set/predecessors.ts";
import { some } from "../../primitives/lists.ts";
import type { Deletion } from "./changes.ts";
import type { SetView } from "./view.ts";

/** So many are left to the next decision to clear away, which saves a write. */
const FEW = 20;

/** `status.leaving`, once the set has decided to create and delete these. The Machines' own steps read it. */
export function leavingAfter({ set, machines }: SetView, creating: Reservation[], deleting: Deletion[]) {
  const known = set.status.leaving ?? [];
  const present = new Set(machines.map(nameOf));
  const departures = new Map(known.filter(({ name }) => present.has(name)).map((each) => [each.name, each]));
  if (creating.length + deleting.length === 0)
    return known.length > FEW && departures.size === 0 ? undefined : some(known);

  for (const { name: successor, replaces: name, reason } of creating) {
    if (name && reason && !isVoluntary(reason)) departures.set(name, { name, reason, successor });
  }
  for (const { machine, reason } of deleting) {
    const name = nameOf(machine);
    departures.set(name, { ...departures.get(name), name, reason });
  }
  return some([...departures.values()]);
}

/** What tells each new Machine whose place it takes, and in which zone. */
export function lineageOf({ set, machines, siblings }: SetView): (reservation: Reservation) => Record<string, string> {
  const byName = new Map([...machines, ...siblings].map((machine) => [nameOf(machine), machine]));
  const awaited = awaitedBy(set, machines);
  const annotations = (name: string | undefined, zone: string | undefined): Record<string, string> => ({
    ...(name && { [ANNOTATION.succeeds]: name }),
    ...(zone && { [ANNOTATION.preferredZone]: zone }),
  });

  return ({ replaces, reason }) => {
    if (replaces === undefined) {
      const next = awaited.shift();
      return annotations(next?.name, next?.zone);
    }
    const replaced = byName.get(replaces);
    if (!replaced) return {};
    if (isVoluntary(reason)) return annotations(undefined, zoneOf(replaced));
    // A rollout's new machine that is lost hands its task on. After a warning, speed matters more than the zone.
    const first = annotationOf(replaced, ANNOTATION.succeeds);
    if (hasJoined(replaced) && !byName.has(first ?? "")) return {};
    return annotations(first, reason === "JoinFailed" ? annotationOf(replaced, ANNOTATION.preferredZone) : undefined);
  };
}
