import { images, quirksOf } from "../../aws/index.ts";
import { fieldAt } from "../../kube/objects.ts";
import type { RunOptions } from "../crashes.ts";
import { comeToRest, tearDown } from "../ending.ts";
import { createSimulation } from "../index.ts";
import type { ClusterSetting } from "../installation.ts";
import { runAgent } from "../nodes.ts";
import { createDice } from "../random.ts";
import type { Simulation } from "../simulation.ts";
import { type TopicName, topics, topicsByName } from "../topics/index.ts";
import type { Schedule } from "../topics/topic.ts";
import { byHand, edits, notices, restore } from "./incidents.ts";
import { STARTUP_TAINT } from "./specs.ts";
import { LATEST_WRITE_MS, spells } from "./spells.ts";
import type { Incident, Stage } from "./stage.ts";

const STORM_MS = 240_000;
/** Long enough for the relay to stop, so that the trouble meets clusters that nothing watches. */
const QUIET_MS = 390_000;

/** Both clusters use the same names for their resources, so that a key that lost its cluster would find something. */
const TOPOLOGIES: ClusterSetting[][] = [
  [{ name: "east" }, { name: "west" }],
  [
    { name: "east", access: "kubeconfig" },
    { name: "west", account: "222222222222", region: "eu-west-1", access: "kubeconfig" },
  ],
  [{ name: "east" }, { name: "west", control: "east", namespace: "west" }],
];

export interface SeedOptions extends RunOptions {
  /** Default: the one that the seed's number picks. */
  topic?: TopicName;
  /** Told of each fault and edit as it happens. */
  narrate?(text: string): void;
}

/** How often each thing happened, by its name. */
export type Counts = Record<string, number>;

/** Of every nine seeds, one belongs to each topic that has a schedule. The rest have only workers. */
const scheduleOf = (seed: number, topic?: TopicName): Schedule | undefined =>
  (topic ? topicsByName[topic] : topics[seed % 9])?.schedule;

/** Four minutes of faults, notices and edits over one or two clusters; then calm, in which all must come to rest. */
export async function runSeed(
  seed: number,
  options: SeedOptions = {},
): Promise<{ totals: Counts; happenings: Counts }> {
  const dice = createDice(seed, "schedule");
  const schedule = scheduleOf(seed, options.topic);
  const sim = await createSimulation({
    seed,
    clusters: dice
      .pick(TOPOLOGIES)
      .slice(0, schedule?.isAlone ? 1 : 2)
      .map((cluster) => ({ ...cluster, loops: schedule?.loops, providers: schedule?.providers })),
    behaviour: quirksOf(seed),
    bootSeconds: dice.pick([3, 15, 40]),
    ...options,
  });
  options.prepare?.(sim);
  const happenings: Counts = {};
  const note = (name: string, { cluster }: Stage, detail: string): void => {
    happenings[name] = (happenings[name] ?? 0) + 1;
    options.narrate?.(`${name} in ${cluster.name}: ${detail}`);
  };

  const quietMs = !schedule && dice.chance(0.5) ? QUIET_MS : 0;
  const calmAt = sim.now() + quietMs + STORM_MS;
  const stages = sim.clusters.map((cluster): Stage => ({ sim, cluster, dice, calmAt }));
  await sim.run("2s");
  for (const stage of stages) {
    // Some of the machines that come during the storm never get their agent. One that has it keeps it.
    const served = new Set<string | undefined>();
    runAgent(stage.cluster.api, STARTUP_TAINT.key, ({ spec: { providerID } }) => {
      if (sim.now() < calmAt && dice.chance(0.2) && !served.has(providerID)) return undefined;
      served.add(providerID);
      return dice.between(100, 20_000);
    });
    note("restore", stage, restore(stage) ?? "");
    stage.cluster.runWorkload({ replicas: 2, minAvailable: dice.pick([0, 1, 1, 2]), graceSeconds: dice.pick([2, 10]) });
    if (dice.chance(0.25)) {
      const pod = { spec: { priorityClassName: dice.pick(["system-cluster-critical", "system-node-critical"]) } };
      stage.cluster.runWorkload({ name: "agent", replicas: 2, graceSeconds: 2, pod });
    }
    schedule?.begin?.(stage);
  }

  if (quietMs > 0) await sim.run(`${quietMs}ms`);

  for (const [name, spell] of Object.entries(spells)) {
    if (!dice.chance(0.2)) continue;
    const [stage, from] = [dice.pick(stages), dice.between(0, STORM_MS)];
    const lasts = Math.min(dice.pick([10_000, 45_000, 120_000, STORM_MS]), STORM_MS - from);
    sim.clock.after(from, () => {
      note(name, stage, `for ${Math.round(lasts / 1000)} s`);
      sim.clock.after(lasts, spell(stage));
    });
  }

  function befall(at: number, incidents: Record<string, Incident>): void {
    const [name, incident] = dice.pick(Object.entries(incidents));
    const stage = dice.pick([...stages, ...stages.slice(-1)]);
    sim.clock.after(at, () => {
      const detail = incident(stage);
      if (detail !== undefined) note(name, stage, detail);
    });
  }
  for (let left = 4; schedule?.openings && left > 0; left--) befall(dice.between(45_000, 150_000), schedule.openings);

  let at = 0;
  for (let left = dice.between(4, 12); left > 0; left--) {
    // Half of them come hard on the last, while Drover is still in the middle of that.
    at = at > 0 && dice.chance(0.5) ? Math.min(at + dice.between(0, 5000), STORM_MS) : dice.between(1, STORM_MS);
    befall(at, schedule && dice.chance(0.5) ? schedule.incidents : dice.pick([notices, byHand, edits, edits]));
  }

  await sim.run(`${STORM_MS + 1}ms`);
  options.narrate?.("the faults stop");
  for (const stage of stages) {
    mend(stage);
    schedule?.mend?.(stage);
  }
  // A write that a twin has overtaken is still on its way, and the cluster may look settled until it lands.
  await sim.run(`${LATEST_WRITE_MS}ms`);
  await comeToRest(sim);
  if (dice.chance(0.25)) {
    options.narrate?.("everything is deleted");
    for (const stage of stages) schedule?.tearDown?.(stage);
    await tearDown(sim);
  }
  return { totals: totalsOf(sim), happenings };
}

/** Undoes only what would rightly keep a cluster from converging until a person acts. */
function mend(stage: Stage): void {
  const { cluster } = stage;
  restore(stage);
  const image = fieldAt(cluster.classes.get("general"), "spec.providerSpec.image");
  if (image === images.bad || String(image).endsWith("dead")) {
    cluster.classes.patch("general", { spec: { providerSpec: { image: images.second } } });
  }
  const remediation = { maxUnhealthy: "100%" };
  for (const { metadata } of cluster.deployments.list()) {
    cluster.deployments.patch(metadata.name, {
      spec: { paused: false, rollbackTo: null, maxAge: null, maintenanceWindows: null, remediation },
    });
  }
}

export function addCounts(sum: Counts, counts: Counts = {}): void {
  for (const [name, count] of Object.entries(counts)) sum[name] = (sum[name] ?? 0) + count;
}

function totalsOf(sim: Simulation): Counts {
  const totals = {
    "virtual minutes": sim.elapsed() / 60_000,
    invocations: Object.values(sim.world.invocations()).reduce((sum, count) => sum + count, 0),
    calls: sim.calls.length,
    writes: sim.calls.filter(({ write }) => write).length,
    "instances launched": sim.ec2.instances().length,
    "pods ended": sim.clusters.reduce((sum, { podEnds }) => sum + podEnds.length, 0),
  };
  for (const cluster of sim.clusters) for (const topic of topics) addCounts(totals, topic.totals?.(cluster));
  return totals;
}
