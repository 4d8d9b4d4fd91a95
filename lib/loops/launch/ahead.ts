import { toLaunchOfSet } from "../../actions/wakes.ts";
import { compiled } from "../../api/compiled.ts";
import { type Machine, Machines } from "../../api/machine.ts";
import type { MachineDeployment } from "../../api/machine-deployment.ts";
import type { MachineLaunch } from "../../api/machine-launch.ts";
import type { MachineSet } from "../../api/machine-set.ts";
import type { Manifest } from "../../kube/manifest.ts";
import { conditionOf } from "../../model/conditions.ts";
import { UNBORN } from "../../model/launch/holds.ts";
import { createdAt, nameOf, timeOf } from "../../model/objects.ts";
import { sized } from "../../model/pool/members.ts";
import { iso } from "../../primitives/clock.ts";
import type { Step } from "../../runtime/step.ts";
import { advance } from "./advance.ts";
import { CALL_TIMEOUT_MS } from "./call.ts";
import { draftFor } from "./draft.ts";
import { waitingOf } from "./plan.ts";
import { conclude } from "./report.ts";
import { sealAhead } from "./seal.ts";

const CREATING_MS = 5000;

/**
 * Until when a launch that was drafted ahead is left to the step that drafted it. To take it over is safe, but would
 * throw away that step's answer from the provider.
 */
export function busyUntil(launch: MachineLaunch): number {
  if (launch.spec.machines[0]?.uid !== UNBORN) return 0;
  if (!launch.status.machines) return createdAt(launch) + CREATING_MS;
  return conditionOf(launch, "Ready")?.reason === "Launching" ? timeOf(launch.status.lastCallAt) + CALL_TIMEOUT_MS : 0;
}

export interface Ahead {
  set: MachineSet;
  deployment?: MachineDeployment;
  machines: Machine[];
  launches: MachineLaunch[];
  /** The Machines that the set has recorded, and is about to create. */
  coming: Manifest[];
}

/** `creating` resolves to the Machines that this step was the first to create. */
type Launch = (creating: Promise<Machine[]>) => Promise<void>;

/** Drafts the launches of Machines that do not exist yet. The result launches them while they are being created. */
export async function draftAhead(step: Step, { launches, coming, ...view }: Ahead): Promise<Launch> {
  const key = toLaunchOfSet(view.set);
  const born = { uid: UNBORN, resourceVersion: "", creationTimestamp: iso(step.now()) };
  const planned = coming.map((each) =>
    compiled(Machines.schema).parse({ ...each, metadata: { ...each.metadata, ...born } }),
  );
  const machines = [...view.machines, ...planned];
  const set = sized(view.set, machines);
  const owner = { ...view, set, machines, template: set.spec.template.spec, status: set.status.launch ?? {} };
  const waiting = waitingOf(machines, set, launches);
  const own = waiting.filter(({ machine }) => planned.includes(machine));
  const open = launches.filter(({ spec }) => spec.owner === key.name);

  const started = own.length > 0 ? await draftFor(step, key.name, owner, own, open) : { drafts: [] };
  const drafts = await Promise.all(started.drafts.map((drafting) => drafting.catch(() => undefined)));

  return async (creating) => {
    const advancing = drafts
      .filter((draft) => draft !== undefined)
      .map((draft) => advance(step, draft, [], sealAhead(step, draft, planned, creating)));
    const { at } = await conclude(step, key.name, owner, started, advancing);

    const drafted = new Set(drafts.flatMap((draft) => draft?.spec.machines.map(({ name }) => name) ?? []));
    const launched = (await creating).filter((machine) => drafted.has(nameOf(machine)));
    if (launched.length < Math.max(planned.length, waiting.length)) step.wake(key);
    else if (at !== undefined) step.wake({ ...key, at });
  };
}
