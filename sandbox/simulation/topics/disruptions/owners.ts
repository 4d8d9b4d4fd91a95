import type { KubeObject } from "../../../../lib/api/common.ts";
import type { MaintenanceWindow } from "../../../../lib/api/fleet.ts";
import type { Machine } from "../../../../lib/api/machine.ts";
import type { MachineSet } from "../../../../lib/api/machine-set.ts";
import { ANNOTATION } from "../../../../lib/api/names.ts";
import { share } from "../../invariants/limits.ts";
import { type Observer, onWrite, type Write } from "../../invariants/observer.ts";
import { FOREVER, type History, record, valuesSince } from "./history.ts";

/** What a spec says of disruptions. */
export interface Terms {
  replicas: number;
  surge: number;
  /** How many machines it lets go at once. */
  allows: number;
  isPaused: boolean;
  recreates?: boolean;
  keepsEmpty?: boolean;
  windows?: MaintenanceWindow[];
}

/** A deployment, a pool, a control-plane set, or a set that stands alone. */
export interface Owner {
  uid: string;
  terms: History<Terms>;
  sets: Map<string, MachineSet>;
  isPool?: boolean;
  isDeleted: boolean;
  goneAt: number;
}

export interface Owners {
  all(): Owner[];
  of(machine: Machine): Owner | undefined;
  ofSet(set: MachineSet): Owner | undefined;
}

export const controllerUid = ({ metadata }: KubeObject): string => metadata.ownerReferences?.[0]?.uid ?? "";

export const hasFlag = (object: KubeObject | undefined, key: string): boolean =>
  (object?.metadata.annotations?.[key] ?? "false").toLowerCase() !== "false";

export const fewestWanted = ({ terms }: Owner, since: number): number =>
  Math.min(...valuesSince(terms, since).map(({ replicas }) => replicas));

export function watchOwners({ cluster, now }: Observer): Owners {
  const owners = new Map<string, Owner>();
  const parents = new Map<string, string>();
  const find = (uid: string): Owner | undefined => owners.get(parents.get(uid) || uid);

  function note({ object, isGone, change }: Write<KubeObject>, terms: Terms): void {
    const { uid, deletionTimestamp } = object.metadata;
    const owner: Owner = owners.get(uid) ?? { uid, terms: [], sets: new Map(), isDeleted: false, goneAt: FOREVER };
    owners.set(uid, owner);
    owner.isPool = change.resource.kind === "MachinePool";
    owner.isDeleted = isGone || deletionTimestamp !== undefined;
    if (isGone) owner.goneAt = now();
    record(owner.terms, { ...terms, isPaused: terms.isPaused || hasFlag(object, ANNOTATION.paused) }, now());
  }

  onWrite(cluster, "deployments", (write) => {
    const { replicas, strategy, paused, maintenanceWindows } = write.object.spec;
    const surge = share(strategy.rollingUpdate.maxSurge, replicas, Math.ceil);
    const unavailable = share(strategy.rollingUpdate.maxUnavailable, replicas, Math.floor);
    const recreates = strategy.type === "Recreate";
    const allows = Math.max(1, surge + unavailable, recreates ? replicas : 0);
    note(write, { replicas, surge, allows, recreates, isPaused: paused, windows: maintenanceWindows });
  });
  // A pool wants no number of machines, so no place of its stands empty.
  onWrite(cluster, "pools", (write) => {
    const { consolidation, maintenanceWindows: windows } = write.object.spec;
    note(write, {
      replicas: 0,
      surge: 1,
      allows: 1,
      isPaused: false,
      windows,
      keepsEmpty: consolidation.policy === "Never",
    });
  });
  onWrite(cluster, "controlPlanes", (write) => {
    const { replicas, state } = write.object.spec;
    note(write, { replicas, surge: 1, allows: 1, isPaused: state !== "Active" });
  });
  onWrite(cluster, "sets", (write) => {
    const { object: set, isGone } = write;
    const { uid } = set.metadata;
    parents.set(uid, controllerUid(set));
    if (!controllerUid(set)) note(write, { replicas: set.spec.replicas, surge: 1, allows: 1, isPaused: false });
    if (isGone) find(uid)?.sets.delete(uid);
    else find(uid)?.sets.set(uid, set);
  });

  return {
    all: () => [...owners.values()],
    of: (machine) => find(controllerUid(machine)),
    ofSet: ({ metadata }) => find(metadata.uid),
  };
}
