import type { Machine } from "../../api/machine.ts";
import type { MachineDeployment } from "../../api/machine-deployment.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import { isAutoscaled } from "../autoscaler.ts";
import { explainLaunch } from "../launch/explain.ts";
import { createdAt, timeOf } from "../objects.ts";
import { isVoluntary, reasonOf } from "../set/members.ts";
import { isBound } from "./facts.ts";

/** Every pool has been tried in vain since it was made, or its launch is refused. It is still being tried. */
export function cannotLaunch(machine: Machine, { status: { launch } }: MachineSet): boolean {
  if (isBound(machine) || !launch?.error) return false;
  const { waiting, stalled } = explainLaunch(launch);
  const isExhausted = waiting.reason === "WaitingForCapacity" && timeOf(launch.exhaustedAt) >= createdAt(machine);
  return stalled !== undefined || isExhausted;
}

/**
 * Whether it shows as Failed, which is how the Cluster Autoscaler learns to try another group. The autoscaler answers
 * by lowering `replicas`. For a Machine that is to relieve a healthy one, that would cost the healthy one, and then the
 * next; so a rollout's Machines and voluntary replacements stay Pending.
 */
export function failsForAutoscaler(
  machine: Machine,
  set: MachineSet,
  deployment: MachineDeployment | undefined,
): boolean {
  if (!cannotLaunch(machine, set) || !isAutoscaled(deployment ?? set) || isVoluntary(reasonOf(machine))) return false;
  if (!deployment || deployment.spec.strategy.type === "OnDelete") return true;
  return deployment.status.updatedReplicas === deployment.status.replicas;
}
