import * as z from "zod";
import type { Machine } from "../../api/machine.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import { ANNOTATION } from "../../api/names.ts";
import { jsonAnnotation } from "../../kube/annotations.ts";
import { predecessorOf } from "../machine/disruption.ts";
import { isDeleting, nameOf } from "../objects.ts";
import { predecessorNameOf } from "./members.ts";

const predecessors = z.array(z.object({ name: z.string(), zone: z.string().optional() }));
export type Predecessor = z.infer<typeof predecessors>[number];

/** The old machines whose places this set's next Machines take, first in line first. They may be gone already. */
export function awaitedBy(set: MachineSet, machines: Machine[]): Predecessor[] {
  const succeeded = new Set(machines.filter((machine) => !isDeleting(machine)).map(predecessorOf));
  return (jsonAnnotation(set, ANNOTATION.replacing, predecessors) ?? []).filter(({ name }) => !succeeded.has(name));
}

/** Finds an old machine's successor among these. The replacement of one that was lost in line has that one's. */
export function successorsAmong(machines: Machine[]): (old: Machine) => Machine | undefined {
  const successors = new Map(machines.map((machine) => [predecessorOf(machine), machine]));
  return (old) => successors.get(nameOf(old)) ?? successors.get(predecessorNameOf(old) ?? "");
}
