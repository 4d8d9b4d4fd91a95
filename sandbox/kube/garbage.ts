import type { ObjectMeta } from "../../lib/api/common.ts";
import type { ApiObject } from "./objects.ts";
import { RESOURCES, type Resource } from "./resources.ts";
import type { Store } from "./store.ts";
import { FOREGROUND, ORPHAN, remove, type Target, update } from "./writes.ts";

const COLLECTOR = "garbage-collector";
const DELAY_MS = 200;

type Owner = NonNullable<ObjectMeta["ownerReferences"]>[number];
interface Entry extends Target {
  object: ApiObject;
}

const isWaiting = ({ metadata }: ApiObject, finalizer: string): boolean =>
  metadata.deletionTimestamp !== undefined && (metadata.finalizers ?? []).includes(finalizer);

/** The controller manager's garbage collector. Like the real one it runs a moment after the write that gives it work. */
export function collectGarbage(store: Store): void {
  let isDue = false;
  store.onChange(({ type, object, previous }) => {
    const { deletionTimestamp, ownerReferences } = object.metadata;
    const ownersChanged = JSON.stringify(ownerReferences) !== JSON.stringify(previous?.metadata.ownerReferences);
    const isHeld = deletionTimestamp && (isWaiting(object, FOREGROUND) || isWaiting(object, ORPHAN));
    if (isDue || !(type === "DELETED" || ownersChanged || isHeld)) return;
    isDue = true;
    store.clock.after(DELAY_MS, () => {
      isDue = false;
      collect(store);
    });
  });
}

function ownerOf(store: Store, dependent: Entry, owner: Owner): ApiObject | "absent" | "unknown" {
  const resource = RESOURCES.find(({ kind }) => kind === owner.kind);
  // An owner of a kind that is not served is taken to exist. So is a pod's controller, which a test need not make.
  if (!resource || owner.kind === "ReplicaSet" || owner.kind === "DaemonSet") return "unknown";
  const found = store.get(resource, dependent.namespace, owner.name);
  return found?.metadata.uid === owner.uid ? found : "absent";
}

function collect(store: Store): void {
  const entriesOf = (resource: Resource): Entry[] =>
    store
      .list(resource)
      .filter(({ metadata }) => metadata.ownerReferences || metadata.deletionTimestamp)
      .map((object) => ({ resource, namespace: object.metadata.namespace, name: object.metadata.name, object }));
  const entries = RESOURCES.flatMap(entriesOf);
  const referencesTo = ({ metadata }: ApiObject): Owner[] =>
    entries.flatMap(({ object }) => object.metadata.ownerReferences ?? []).filter(({ uid }) => uid === metadata.uid);
  const edit = (entry: Entry, change: Partial<ObjectMeta>): void => {
    update(store, entry, (current) => ({ ...current, metadata: { ...current.metadata, ...change } }), COLLECTOR);
  };

  for (const entry of entries) {
    const { finalizers, ownerReferences = [], deletionTimestamp } = entry.object.metadata;
    const owners = ownerReferences.map((reference) => ({ reference, found: ownerOf(store, entry, reference) }));
    const waitingWith = (finalizer: string): typeof owners =>
      owners.filter(({ found }) => typeof found === "object" && isWaiting(found, finalizer));
    const orphaning = waitingWith(ORPHAN);
    const leaving = [...owners.filter(({ found }) => found === "absent"), ...waitingWith(FOREGROUND)];
    const without = (gone: typeof owners): Owner[] =>
      owners.filter((owner) => !gone.includes(owner)).map(({ reference }) => reference);

    if (orphaning.length > 0) {
      edit(entry, { ownerReferences: without(orphaning) });
    } else if (isWaiting(entry.object, ORPHAN) && referencesTo(entry.object).length === 0) {
      edit(entry, { finalizers: finalizers?.filter((name) => name !== ORPHAN) });
    } else if (isWaiting(entry.object, FOREGROUND)) {
      const isBlocked = referencesTo(entry.object).some((reference) => reference.blockOwnerDeletion);
      if (!isBlocked) edit(entry, { finalizers: finalizers?.filter((name) => name !== FOREGROUND) });
    } else if (leaving.length > 0 && !deletionTimestamp) {
      const cascades = waitingWith(FOREGROUND).length > 0 && referencesTo(entry.object).length > 0;
      if (leaving.length < owners.length) edit(entry, { ownerReferences: without(leaving) });
      else
        remove(
          store,
          entry,
          { propagationPolicy: cascades ? "Foreground" : "Background" },
          { by: COLLECTOR, verb: "delete" },
        );
    }
  }
}
