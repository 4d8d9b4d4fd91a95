import { cloudOf } from "../actions/driver.ts";
import { soon, toLaunchOfSet, toReplacement, toSet } from "../actions/wakes.ts";
import { providerOf } from "../api/machine.ts";
import { MachineLaunches } from "../api/machine-launch.ts";
import { MachineSets } from "../api/machine-set.ts";
import { ANNOTATION } from "../api/names.ts";
import { nameOf } from "../model/objects.ts";
import type { Wake } from "../runtime/keys.ts";
import { DONE, type Outcome, type Step } from "../runtime/step.ts";
import { busyUntil, draftAhead } from "./launch/ahead.ts";
import type { Loop } from "./loop.ts";
import { cordonWarned } from "./machine/cordons.ts";
import { keepCount, type Launcher } from "./set/step.ts";

/**
 * A warned machine's replacement: a `set` step and a `launch` step in one, so that neither a queue nor a second reading
 * lies between them. It decides nothing of its own, and needs only those loops' and the `machine` loop's permissions.
 */
export const replacementLoop: Loop = { name: "replacement", side: "provider", permissions: [], step: replace };

/** A set with this many replacements' launches under way is in a storm, and its warnings are better served together. */
const MANY_LAUNCHES = 3;

/** Outside its queue, it is given `noticed`: the writes of the warnings to their Machines. The set is read meanwhile. */
export async function replace(step: Step, name: string, noticed: Promise<void>[] = []): Promise<Outcome> {
  const provider = cloudOf(step).driver.name;
  const [set, launches] = await Promise.all([
    step.control.get(MachineSets, name),
    step.control.list(MachineLaunches),
    ...noticed,
  ]);
  if (!set) return DONE;
  step.wake(soon(toSet(name), set.spec.replicas));
  if (providerOf(set.spec.template.spec) !== provider) return DONE;
  const underWay = launches.filter(
    (each) => each.spec.owner === toLaunchOfSet(set).name && busyUntil(each) > step.now(),
  );
  if (noticed.length > 0 && underWay.length >= MANY_LAUNCHES) {
    step.wake(toReplacement(name, provider));
    return DONE;
  }

  // The launch asks the set to delete the warned machines. In a storm that would be a twin of the next replacement.
  const redirect = (wake: Wake): Wake =>
    wake.loop === "set" && wake.slotMs === undefined ? toReplacement(name, provider) : wake;
  const launchingStep: Step = { ...step, wake: (...wakes) => step.wake(...wakes.map(redirect)) };
  let launching: Promise<void> | undefined;
  let cordoning: Promise<void> | undefined;
  const launcher: Launcher = async (view, coming, create) => {
    const drafting = draftAhead(launchingStep, { ...view, launches, coming });
    const creating = drafting.then(create);
    const created = creating.catch(() => []);
    launching = drafting.then((launch) => launch(created));
    launching.catch(() => step.wake(toLaunchOfSet(set)));
    await drafting;
    const replaced = new Set(coming.map(({ metadata }) => metadata.annotations?.[ANNOTATION.replaces]));
    const warned = view.machines.filter((machine) => replaced.has(nameOf(machine)));
    cordoning = created.then(() => cordonWarned(step, warned));
    return creating;
  };

  await keepCount(step, set, launcher)
    .finally(() => cordoning)
    .finally(() => launching);
  // An earlier try may have died before its launch was done.
  if (!launching) step.wake(soon(toLaunchOfSet(set), set.spec.replicas));
  return DONE;
}
