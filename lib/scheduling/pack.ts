import { groupBy, sum } from "../primitives/lists.ts";
import { cheapestOption, type Draft, draftOf } from "./drafts.ts";
import { addTo, countOnNode, exceededOnNode, holds } from "./fit.ts";
import { overLimit, pay } from "./limits.ts";
import type { NodeGroup, Option } from "./node-groups.ts";
import type { Pod } from "./pods.ts";
import { linesOf, type Run, type Trial, tryOption } from "./queue.ts";
import type { Unpacked, Workload } from "./workloads.ts";

// Buys one machine at a time: whichever takes the most from the line of pods for each dollar.

export interface Strategy {
  runs: Run[];
  /** How far past pods that do not fit a machine looks for others. */
  patience: number;
  /** The largest machine wins among those that are within this share of the best. */
  tolerance: number;
  /** Other than 0, it makes each type look a few percent better or worse, so that attempts differ. */
  whim: number;
  /** How many steps may go into trying every option. When they are spent, only recent winners are tried. */
  effort: number;
}

export interface Packed extends Draft {
  /** Of each pod that is not in a bundle. */
  workloads: Workload[];
}

const SHORTLIST = 18;
const MERGE_WINDOW = 12;
/** A machine is larger than another if it takes this many times as much. */
const LARGER = 1.3;
/** When effort is short, the last winner is bought again for as long as it does nearly as well. */
const NEARLY_AS_WELL = 0.97;
/** A bundle is worth this share of the cheapest machine that holds it. */
const BUNDLE_SHARE = 0.7;

const yieldOf = ({ worth, option }: Trial): number => worth / option.cost;

function winner(trials: Trial[], tolerance: number): Trial | undefined {
  const bar = (1 - tolerance) * trials.reduce((best, trial) => Math.max(best, yieldOf(trial)), 0);
  let best: Trial | undefined;
  for (const trial of trials) {
    if (yieldOf(trial) < bar) continue;
    const lead = best ? trial.worth / best.worth : 2;
    if (!best || lead > LARGER || (lead > 1 / LARGER && yieldOf(trial) > yieldOf(best))) best = trial;
  }
  return best;
}

function shortlistOf(trials: Trial[]): Option[] {
  const byGroup = [
    ...groupBy(
      trials.toSorted((a, b) => yieldOf(b) - yieldOf(a)),
      ({ option }) => option.group,
    ).values(),
  ];
  const each = Math.ceil(SHORTLIST / byGroup.length);
  return byGroup.slice(0, SHORTLIST).flatMap((best) => best.slice(0, Math.min(each, 8)).map(({ option }) => option));
}

function buy({ option, taken }: Trial, bundle: Pod[] = []): Packed {
  for (const run of taken) run.left--;
  const workloads = taken.map(({ workload }) => workload);
  const draft = draftOf(option, [...bundle, ...workloads.map(({ pod }) => pod)]);
  draft.option = cheapestOption(option.group, draft.used) ?? option;
  pay(draft.option.charges, 1);
  return Object.assign(draft, { workloads });
}

/** One machine for the pods of two, if that costs no more. */
function merged(a: Packed, b: Packed): Packed | undefined {
  const { group } = a.option;
  if (b.pods.length > b.workloads.length || !b.workloads.every(({ groups }) => groups.includes(group)))
    return undefined;
  const used = a.used.slice();
  addTo(used, b.used);
  for (const { option } of [a, b]) pay(option.charges, -1);
  const option = cheapestOption(group, used);
  for (const { option } of [a, b]) pay(option.charges, 1);
  if (!option || option.cost > (a.option.cost + b.option.cost) * 1.0001) return undefined;
  const draft = draftOf(option, [...a.pods, ...b.pods]);
  const host = { ...a, counts: new Map(a.counts) };
  for (const pod of b.pods) {
    if (exceededOnNode(host, pod.rules)) return undefined;
    countOnNode(host, pod, 1);
  }
  return Object.assign(draft, { workloads: [...a.workloads, ...b.workloads] });
}

/** The last machines get the remainders, which one may hold for less than two. */
function mergeLast(machines: Packed[]): Packed[] {
  const last = machines.slice(-MERGE_WINDOW).reverse();
  for (const b of last) {
    for (const a of last) {
      const both = a !== b && merged(a, b);
      if (!both) continue;
      for (const { option } of [a, b]) pay(option.charges, -1);
      pay(both.option.charges, 1);
      return mergeLast([...machines.filter((machine) => machine !== a && machine !== b), both]);
    }
  }
  return machines;
}

/** Has no machines if limits leave some pod out. It leaves the limits as it found them. */
export function pack(
  { bundles }: Unpacked,
  { runs, patience, tolerance, whim, effort }: Strategy,
): { machines?: Packed[]; steps: number } {
  const lines = linesOf(runs);
  const total = sum(runs, ({ left }) => left);
  const everything = [...lines.keys()].flatMap(({ options }) => options);
  let machines: Packed[] = [];
  let steps = 0;
  const tryAll = (options: Option[], start?: Draft): Trial[] => {
    const trials: Trial[] = [];
    for (const option of options) {
      if (overLimit(option.charges) || (start && !holds(option.room, start.used))) continue;
      const trial = tryOption(option, start ?? option.group.blank, lines.get(option.group) ?? {}, patience);
      steps += trial.steps;
      trial.worth *= 1 + 0.06 * Math.sin(whim * 1e4 * option.cost);
      if (start || trial.taken.length > 0) trials.push(trial);
    }
    return trials;
  };
  const buyAround = (group: NodeGroup, pods: Pod[]): Packed | undefined => {
    const used = group.blank.used.slice();
    for (const { requests } of pods) addTo(used, requests);
    const least = cheapestOption(group, used);
    if (!least) return undefined;
    const trials = tryAll(steps < effort ? group.options : [least], draftOf(least, pods));
    for (const trial of trials) trial.worth += BUNDLE_SHARE * least.cost;
    const trial = winner(trials, tolerance);
    return trial && buy(trial, pods);
  };

  let left = total;
  for (const { group, pods } of bundles) {
    const machine = buyAround(group, pods);
    if (!machine) break;
    machines.push(machine);
    left -= machine.workloads.length;
  }
  const hasBundles = machines.length === bundles.length;
  let shortlist: Option[] = [];
  let searched = 0;
  let last: Trial | undefined;
  const next = (): Trial | undefined => {
    const isThrifty = searched > effort * (1.05 - left / total);
    const [again] = isThrifty && last ? tryAll([last.option]) : [];
    if (last && again && yieldOf(again) > NEARLY_AS_WELL * yieldOf(last)) return again;
    let trials = isThrifty ? tryAll(shortlist) : [];
    if (trials.length === 0) {
      const before = steps;
      trials = tryAll(everything);
      shortlist = shortlistOf(trials);
      searched += steps - before;
    }
    last = winner(trials, tolerance);
    return last;
  };
  while (hasBundles && left > 0) {
    const trial = next();
    if (!trial) break;
    machines.push(buy(trial));
    left -= trial.taken.length;
  }
  machines = mergeLast(machines);
  for (const { option } of machines) pay(option.charges, -1);
  return { machines: hasBundles && left === 0 ? machines : undefined, steps: steps + 10 * total };
}
