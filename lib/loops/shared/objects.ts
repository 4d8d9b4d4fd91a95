import type { Kind, KubeObject, ObjectMeta } from "../../api/common.ts";
import { ANNOTATION, FINALIZER, GROUP } from "../../api/names.ts";
import type { Kube } from "../../kube/client.ts";
import { isJsonObject } from "../../kube/merge-patch.ts";
import { digest } from "../../runtime/keys.ts";

export type OwnerReference = NonNullable<ObjectMeta["ownerReferences"]>[number];

/** How many writes a step has under way at once. */
export const PARALLEL = { concurrency: 16 };

export const nameOf = (object: KubeObject): string => object.metadata.name;
export const labelOf = (object: KubeObject, key: string): string | undefined => object.metadata.labels?.[key];
export const annotationOf = (object: KubeObject, key: string): string | undefined => object.metadata.annotations?.[key];
export const createdAt = (object: KubeObject): number => Date.parse(object.metadata.creationTimestamp);
export const isDeleting = (object: KubeObject): boolean => object.metadata.deletionTimestamp !== undefined;
export const isHeld = (object: KubeObject): boolean => object.metadata.finalizers?.includes(FINALIZER) ?? false;

/** A switch is on with any value, the empty one included, except `false`. */
export function isFlagged(object: KubeObject, annotation: string): boolean {
  const value = annotationOf(object, annotation);
  return value !== undefined && value.toLowerCase() !== "false";
}

/** `drover release` has let it go. Unlike a pause, this also ends the handling of interruptions. */
export const isReleased = (object: KubeObject): boolean => isFlagged(object, ANNOTATION.released);
export const isPaused = (object: KubeObject): boolean => isFlagged(object, ANNOTATION.paused) || isReleased(object);

/** Epoch milliseconds of an optional timestamp, with 0 for none. */
export const timeOf = (timestamp: string | null | undefined): number => (timestamp && Date.parse(timestamp)) || 0;

/** The earliest of the moments that are still to come. */
export function nextOf(now: number, moments: (number | undefined)[]): number | undefined {
  const future = moments.filter((moment): moment is number => moment !== undefined && moment > now);
  return future.length > 0 ? Math.min(...future) : undefined;
}

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find(({ controller }) => controller);
}

/** The controller, if it is of this Drover kind. Cluster API has kinds of the same names. */
export function ownerOf(object: KubeObject, kind: Kind): OwnerReference | undefined {
  const owner = controllerOf(object);
  return owner?.kind === kind.kind && owner.apiVersion.startsWith(`${GROUP}/`) ? owner : undefined;
}

export const isOwnedBy = (object: KubeObject, owner: KubeObject): boolean =>
  controllerOf(object)?.uid === owner.metadata.uid;

export function referenceTo({ apiVersion, kind }: Kind, { metadata }: KubeObject): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true, blockOwnerDeletion: true };
}

/** The very object that owns this one, not a later one of its name. */
export async function readOwner<T extends KubeObject>(
  kube: Kube,
  object: KubeObject,
  kind: Kind<T>,
): Promise<T | undefined> {
  const reference = ownerOf(object, kind);
  const owner = reference && (await kube.get(kind, reference.name));
  return owner && isOwnedBy(object, owner) ? owner : undefined;
}

export function adopt<T extends KubeObject>(kube: Kube, kind: Kind<T>, object: T, owner: OwnerReference): Promise<T> {
  const ownerReferences = [...(object.metadata.ownerReferences ?? []), owner];
  return kube.patch(kind, object, { metadata: { ownerReferences } });
}

/** Adds Drover's finalizer, unless it is there or it is too late. */
export async function hold<T extends KubeObject>(kube: Kube, kind: Kind<T>, object: T): Promise<T> {
  if (isHeld(object) || isDeleting(object) || isReleased(object)) return object;
  return kube.patch(kind, object, { metadata: { finalizers: [...(object.metadata.finalizers ?? []), FINALIZER] } });
}

export async function release<T extends KubeObject>(kube: Kube, kind: Kind<T>, object: T): Promise<T> {
  if (!isHeld(object)) return object;
  const finalizers = object.metadata.finalizers?.filter((finalizer) => finalizer !== FINALIZER);
  return kube.patch(kind, object, { metadata: { finalizers } });
}

/** `kubectl delete --cascade=orphan`: the garbage collector is still detaching the dependents, which must stay. */
export const isOrphaning = (object: KubeObject): boolean => object.metadata.finalizers?.includes("orphan") ?? false;

/** What a person changes: the spec, the deletion, the switches, and Drover's hold. */
export function intentOf(object: KubeObject): unknown[] {
  return [object.metadata.generation, isDeleting(object), isHeld(object), isPaused(object), isOrphaning(object)];
}

/** Independent of key order and of absent fields. Stored hashes depend on it, so its output must never change. */
export function hashOf(value: unknown): string {
  const sorted = (_: string, item: unknown): unknown =>
    isJsonObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  return digest(JSON.stringify(value, sorted)).slice(0, 10);
}

export function groupBy<T>(items: T[], keyOf: (item: T) => string | undefined): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export const sum = <T>(items: T[], amount: (item: T) => number): number =>
  items.reduce((total, item) => total + amount(item), 0);

/** A list for a status field, where empty is absent. */
export const some = <T>(items: T[]): T[] | undefined => (items.length > 0 ? items : undefined);

/** The first few of a list, for a message. */
export function listed(items: string[]): string {
  return items.slice(0, 3).join(", ") + (items.length > 3 ? ` and ${items.length - 3} more` : "");
}

/** At most `count` of them, and others each minute, so that those that always fail do not keep the rest waiting. */
export function inTurns<T>(items: T[], count: number, now: number): T[] {
  const from = (Math.floor(now / 60_000) * count) % Math.max(1, items.length);
  return [...items.slice(from), ...items.slice(0, from)].slice(0, count);
}
