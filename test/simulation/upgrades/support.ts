import { ask, SCRIPT } from "../../../sandbox/simulation/topics/upgrades/requests.ts";
import { machine, machineClass, machineDeployment, simulate } from "../support/index.ts";

async function withUpgrades(manifest, kind, upgrade) {
  const { sim, cluster } = await simulate({ bootSeconds: 3 });
  cluster.apply(machineClass({ upgrade: upgrade && { ...(upgrade.document ? {} : SCRIPT), ...upgrade } }), manifest);
  await sim.converge();
  await sim.run("3s");
  const { name } = manifest.metadata;
  const object = () => cluster[kind].get(name);
  const annotation = (key) => object().metadata.annotations?.[`drover.io/in-place-upgrade-${key}`];
  return {
    sim,
    cluster,
    object,
    annotation,
    commands: sim.aws.commands,
    runs: () => sim.aws.commands.runs(),
    ask: (request) => ask(cluster[kind], name, request),
    upgrade: () => object().status.upgrade,
    reaches: (state, limit = "10m") => sim.until(() => object().status.upgrade?.state === state, limit),
    versions: () =>
      cluster
        .instances()
        .map(({ kubeletVersion }) => kubeletVersion)
        .sort(),
    cordoned: () => cluster.nodes.list().filter(({ spec }) => spec.unschedulable),
    events: () =>
      cluster
        .events()
        .filter(({ reason, involvedObject }) => reason.startsWith("InPlaceUpgrade") && involvedObject.name === name)
        .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion)
        .map(({ reason }) => reason.replace("InPlaceUpgrade", "")),
  };
}

/** One Machine, `single`, whose class has this `upgrade`, or none for null. */
export const oneMachine = (upgrade = {}, spec = {}) => withUpgrades(machine(spec), "machines", upgrade);

export const fleet = (spec = {}, upgrade = {}) => withUpgrades(machineDeployment(spec), "deployments", upgrade);
