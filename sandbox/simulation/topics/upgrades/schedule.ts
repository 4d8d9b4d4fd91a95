import { LABEL } from "../../../../lib/api/names.ts";
import type { Incident, Stage } from "../../schedule/stage.ts";
import type { Schedule } from "../topic.ts";
import { ask, askedOf, assignedTo, SCRIPT } from "./requests.ts";

const LATEST = "version=1.34.3";
export const GOOD = ["version=1.34.2", "version=1.34.2", LATEST, "channel=1.34/stable"];
const BAD = ["version=1.35.0", "version=1.33.9", "latest"];
const LOOK_MS = 20_000;
/** An upgrade that fails once more than this, with every fault over, is Drover's doing. */
const CORRECTIONS = 4;

/** A class that is applied again has lost its `upgrade`. */
function equip({ sim, cluster, dice }: Stage): void {
  const found = cluster.classes.get("general");
  if (!found || found.spec.upgrade) return;
  sim.aws.commands.putDocument("Upgrade", { parameters: ["upgradeTo"], steps: 2 });
  const program = dice.pick([SCRIPT, SCRIPT, { document: "Upgrade" }]);
  cluster.classes.patch("general", { spec: { upgrade: { ...program, timeout: "1m" } } });
}

export const asking =
  (kind: "deployments" | "machines", requests: (string | null)[]): Incident =>
  (stage) => {
    const objects = stage.cluster[kind];
    const names = objects.list().map(({ metadata }) => metadata.name);
    if (names.length === 0) return undefined;
    equip(stage);
    const [name, request] = [stage.dice.pick(names), stage.dice.pick(requests)];
    ask(objects, name, request);
    return `${name} ${request}`;
  };

const toAgent =
  (act: (stage: Stage, instanceId: string) => void): Incident =>
  (stage) => {
    const { cluster, dice } = stage;
    const busy = cluster.machines.list().filter(({ status }) => status.phase === "Upgrading");
    const instances = busy.length > 0 ? busy.map(cluster.instanceOf) : cluster.instances();
    if (instances.length === 0) return undefined;
    const { id } = dice.pick(instances);
    act(stage, id);
    return id;
  };

/** What a person does about a failed upgrade: loosens the budget, takes the request back, and makes a good one. */
function correctFailures(stage: Stage, name: string, left: number): void {
  const { sim, cluster } = stage;
  const deployment = cluster.deployments.get(name);
  const hasFailed = deployment?.status.upgrade?.state === "Failed" && askedOf(deployment) !== undefined;
  const own = cluster.machines.list().filter((each) => askedOf(each) && each.status.upgrade?.state === "Failed");
  for (const { metadata } of own) ask(cluster.machines, metadata.name, null);
  if (hasFailed && left > 0) {
    for (const workload of cluster.workloads) workload.setMinAvailable(0);
    ask(cluster.deployments, name, null);
    askOnceCalm(stage, name);
  }
  if (deployment) sim.clock.after(LOOK_MS, () => correctFailures(stage, name, left - Number(hasFailed)));
}

/** In the very moment, or the cluster would seem to have come to rest in between. */
function askOnceCalm({ sim, cluster }: Stage, name: string): void {
  const isCalm = (): boolean =>
    !cluster.deployments.get(name)?.status.upgrade?.request &&
    cluster.machines
      .list()
      .filter(({ metadata }) => metadata.labels?.[LABEL.deployment] === name)
      .every((each) => !assignedTo(each) && each.status.upgrade?.state !== "Failed");
  const stop = cluster.home.store.onChange(() => {
    if (!isCalm()) return;
    stop();
    sim.clock.after(0, () => cluster.deployments.get(name) && ask(cluster.deployments, name, LATEST));
  });
}

export const upgradeSchedule: Schedule = {
  begin(stage) {
    const { sim, dice } = stage;
    equip(stage);
    sim.aws.commands.timings.upgradeMs = dice.pick([1000, 10_000, 40_000]);
    sim.aws.commands.timings.registrationMs = dice.pick([3000, 60_000]);
    sim.clock.after(dice.between(0, 90_000), () => asking("deployments", GOOD)(stage));
  },
  incidents: {
    "an upgrade": asking("deployments", GOOD),
    "an upgrade that is refused": asking("deployments", BAD),
    "a cancelled upgrade": asking("deployments", [null]),
    "one machine's upgrade": asking("machines", [...GOOD, ...BAD.slice(1), null]),
    "upgrades that fail"({ sim, dice }) {
      const seconds = dice.pick([10, 30, 90]);
      sim.aws.setFault("fail-upgrades", true);
      sim.clock.after(seconds * 1000, () => sim.aws.setFault("fail-upgrades", false));
      return `for ${seconds} s`;
    },
    "an agent that restarts": toAgent(({ sim }, id) => sim.aws.commands.restartAgent(id)),
    "an agent that is cut off": toAgent(({ sim, dice }, id) => {
      sim.clock.after(dice.pick([10_000, 100_000]), sim.aws.commands.disconnect(id));
    }),
  },
  mend(stage) {
    stage.sim.aws.setFault("fail-upgrades", false);
    equip(stage);
    for (const { metadata } of stage.cluster.deployments.list()) correctFailures(stage, metadata.name, CORRECTIONS);
  },
};
