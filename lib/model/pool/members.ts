import type { KubeObject } from "../../api/common.ts";
import type { Machine } from "../../api/machine.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import { disruptionOf } from "../machine/disruption.ts";
import { isDoomed, isUnhealthy } from "../machine/facts.ts";
import { annotationOf, isDeleting, labelOf } from "../objects.ts";
import { membershipOf } from "../set/members.ts";

/** The pool that a set or a Machine was made for. A deployment's template may use the label for its own ends. */
export const poolNameOf = (object: KubeObject): string | undefined =>
  labelOf(object, LABEL.deployment) === undefined ? labelOf(object, LABEL.pool) : undefined;

export const labelsOfPool = (name: string) => ({ [LABEL.pool]: name, [LABEL.deployment]: false });

/** A pool made it. It stays so without its owner, or it would take `replicas` at its word. */
export const isPooled = (set: MachineSet): boolean =>
  poolNameOf(set) !== undefined && annotationOf(set, ANNOTATION.templateHash) !== undefined;

/** A pool's set has no count of its own: it wants as many as it has. Its stored `replicas` only follows that. */
export const sized = (set: MachineSet, machines: Machine[]): MachineSet =>
  isPooled(set) ? { ...set, spec: { ...set.spec, replicas: membershipOf(set, machines).size } } : set;

/** It is on its way out, or in line to be. Another Machine that names it as its predecessor stands in its place. */
export const isGoing = (machine: Machine): boolean =>
  isDeleting(machine) || isDoomed(machine) || isUnhealthy(machine) || disruptionOf(machine) !== undefined;

/** In a pool's rollout, the Machine whose place it was bought to take. */
export const succeededBy = (machine: Machine): string | undefined => annotationOf(machine, ANNOTATION.succeeds);
