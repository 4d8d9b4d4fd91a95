import { readControlPlane } from "../../actions/control-plane.ts";
import { listPools } from "../../actions/pools.ts";
import {
  toControlPlane,
  toDeployment,
  toLaunchOf,
  toLaunchOfSet,
  toOfferings,
  toOwnerOf,
  toPool,
} from "../../actions/wakes.ts";
import type { ControlPlaneMachineSet } from "../../api/control-plane-machine-set.ts";
import { type Machine, Machines } from "../../api/machine.ts";
import type { MachineClass } from "../../api/machine-class.ts";
import { type MachineDeployment, MachineDeployments } from "../../api/machine-deployment.ts";
import { type MachinePool, MachinePools } from "../../api/machine-pool.ts";
import { type MachineSet, MachineSets } from "../../api/machine-set.ts";
import { LABEL } from "../../api/names.ts";
import { OFFERINGS_READY } from "../../model/class/offerings.ts";
import { conditionOf } from "../../model/conditions.ts";
import { classRefOf } from "../../model/control-plane/view.ts";
import { classRefOf as classOfOwner } from "../../model/deployment/sets.ts";
import { controllerOf, nameOf, ownerOf } from "../../model/objects.ts";
import type { Wake } from "../../runtime/keys.ts";
import type { Step } from "../../runtime/step.ts";

interface Everyone {
  deployments: MachineDeployment[];
  pools: MachinePool[];
  sets: MachineSet[];
  controlPlane: ControlPlaneMachineSet | undefined;
  machines: Machine[];
}

/** Whether a pool is known to use it. No other class costs a list of the pools. */
export const isPooled = (found: MachineClass): boolean =>
  conditionOf(found, OFFERINGS_READY) !== undefined || ownerOf(found, MachinePools) !== undefined;

export async function everyone(step: Step, found: MachineClass): Promise<Everyone> {
  const { control } = step;
  const [deployments, pools, sets, controlPlane, machines] = await Promise.all([
    control.list(MachineDeployments),
    isPooled(found) ? listPools(step) : [],
    control.list(MachineSets),
    readControlPlane(step),
    control.list(Machines, { labels: { [LABEL.deployment]: false } }),
  ]);
  return { deployments, pools, sets, controlPlane, machines };
}

const names = (name: string) => (user: MachineDeployment | MachinePool | MachineSet) =>
  user.spec.template.spec.classRef?.name === name;

export const poolsOf = (name: string, pools: MachinePool[]): MachinePool[] =>
  pools.filter((pool) => classOfOwner(pool).name === name);

/** A pool that has moved on to another class still replaces the machines of its older sets. */
export const isBoughtFrom = (name: string, pools: MachinePool[], sets: MachineSet[]): boolean =>
  poolsOf(name, pools).length > 0 ||
  sets.some((set) => names(name)(set) && ownerOf(set, MachinePools) && set.status.replicas > 0);

/** A deployment's sets carry their own snapshot, so they need the class only as long as they have machines. */
export function usersOf(name: string, { deployments, pools, sets, controlPlane, machines }: Everyone): string[] {
  return [
    ...(controlPlane && classRefOf(controlPlane).name === name ? ["the ControlPlaneMachineSet"] : []),
    ...deployments.filter(names(name)).map((user) => `MachineDeployment ${nameOf(user)}`),
    ...pools.filter(names(name)).map((user) => `MachinePool ${nameOf(user)}`),
    ...sets
      .filter((set) => names(name)(set) && (!controllerOf(set) || set.spec.replicas + set.status.replicas > 0))
      .map((user) => `MachineSet ${nameOf(user)}`),
    ...machines.filter(({ spec }) => spec.classRef?.name === name).map((user) => `Machine ${nameOf(user)}`),
  ];
}

export function toUsersOf(found: MachineClass, { deployments, pools, sets, controlPlane, machines }: Everyone): Wake[] {
  const name = nameOf(found);
  return [
    ...toOwnerOf(found),
    ...(controlPlane && classRefOf(controlPlane).name === name ? [toControlPlane] : []),
    ...deployments.filter(names(name)).map((deployment) => toDeployment(nameOf(deployment))),
    ...poolsOf(name, pools).map((pool) => toPool(nameOf(pool))),
    ...(isPooled(found) ? [toOfferings(found)] : []),
    ...sets.filter((set) => names(name)(set) && !set.spec.classSnapshot).map(toLaunchOfSet),
    ...machines.filter(({ spec }) => spec.classRef?.name === name && !spec.providerID).map(toLaunchOf),
  ];
}
