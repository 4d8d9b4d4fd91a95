import { merged } from "../../../sandbox/kube/objects.ts";
import { disruptionPolicy } from "../../../sandbox/simulation/manifests.ts";
import { startJob } from "../../../sandbox/simulation/topics/disruptions/incidents.ts";
import { ask, SCRIPT } from "../../../sandbox/simulation/topics/upgrades/requests.ts";
import { conditionOf, images, machineClass, machineDeployment, simulate } from "../support/index.ts";

export { DEDICATED, SURGELESS, withTaints } from "../../../sandbox/simulation/topics/disruptions/specs.ts";

export const HELD = { "drover.io/do-not-disrupt": "true" };
export const isCordoned = (node) => node?.spec.unschedulable === true;
const isJoining = (node) => node.spec.taints?.some(({ key }) => key === "drover.io/upgrading");
export const zoneOf = ({ metadata }) => metadata.labels["topology.kubernetes.io/zone"];
export const rolling = (maxSurge, maxUnavailable) => ({ strategy: { rollingUpdate: { maxSurge, maxUnavailable } } });
export const withTemplate = (spec) => ({ template: { spec } });
export const alike = (names, spec) => Object.fromEntries([...names].map((name) => [name, spec]));

/** The simulation starts at midnight, so this opens at that minute of a test. */
export const windowAt = (minute, duration) => [{ schedule: `${minute} 0 * * *`, duration }];

/**
 * Deployments by name that share the class `general`, under a policy if there are `budgets`. Unless `busy` is false,
 * each Node has a pod that takes 10 s to stop, so that drains which may overlap do.
 */
export async function simulateFleets(deployments, { budgets, busy = true, ...options } = {}) {
  const { sim, cluster } = await simulate({ bootSeconds: 5, ...options });
  sim.aws.commands.timings.upgradeMs = 5000;
  cluster.apply(machineClass({ upgrade: SCRIPT }), ...(budgets ? [disruptionPolicy({ budgets })] : []));
  for (const [name, spec] of Object.entries(deployments)) {
    cluster.apply(machineDeployment(merged({ replicas: 1 }, spec), name));
  }
  await sim.converge();
  if (busy) cluster.runWorkload({ replicas: cluster.nodes.list().length, graceSeconds: 10 });
  await sim.run("5s");

  const first = cluster.machines.list();
  const isIn = (name) => (object) => !name || object.metadata.labels?.["drover.io/deployment"] === name;
  const usable = () => cluster.readyNodes().filter((node) => !isCordoned(node));
  /** The Machines that were there at first, in the order in which their Nodes were cordoned. */
  const cordons = [];
  const extremes = { cordoned: 0, zones: 0, usable: first.length };
  cluster.api.store.onChange(({ resource, object, previous, by }) => {
    if (resource.kind !== "Node") return;
    const machine = first.find(({ spec }) => spec.providerID === object.spec.providerID);
    if (machine && by === "drover" && isCordoned(object) && !isCordoned(previous)) cordons.push(machine);
    // A new Node that is upgraded as it joins has never been in service.
    const joined = cluster.machines.list().filter(({ status }) => status.joinedAt);
    const cordoned = joined.map(cluster.nodeOf).filter((node) => isCordoned(node) && !isJoining(node));
    extremes.cordoned = Math.max(extremes.cordoned, cordoned.length);
    extremes.zones = Math.max(extremes.zones, new Set(cordoned.map(zoneOf)).size);
    extremes.usable = Math.min(extremes.usable, usable().length);
  });
  const stays = ({ metadata }) => {
    const current = cluster.machines.get(metadata.name);
    return current !== undefined && !current.metadata.deletionTimestamp;
  };
  const annotate = (objects, name, annotations) => objects.patch(name, { metadata: { annotations } });

  return {
    sim,
    cluster,
    cordons,
    extremes,
    usable,
    stays,
    annotate,
    /** The Machines that were there at first, of one deployment or of all. */
    first: (name) => first.filter(isIn(name)),
    edit: (name, spec) => cluster.deployments.patch(name, { spec }),
    roll: (image = images.second) => cluster.classes.patch("general", { spec: { providerSpec: { image } } }),
    restart: (name) =>
      cluster.deployments.patch(name, {
        spec: { template: { metadata: { annotations: { "drover.io/restarted-at": "now" } } } },
      }),
    upgrade: (name) => ask(cluster.deployments, name, "version=1.34.2"),
    setBudgets: (next) => cluster.apply(disruptionPolicy({ budgets: next })),
    /** A machine that is next in line. */
    inLine: () =>
      cluster.machines
        .list()
        .find(({ metadata }) => metadata.annotations?.["drover.io/disruption"]?.includes('"stage":"Waiting"')),
    ready: (name) => conditionOf(cluster.deployments.get(name), "Ready"),
    /** Starts a job on the Machine's Node, and resolves to its name once it runs. */
    async job(machine, annotations = HELD, spec = {}) {
      const name = startJob(cluster, machine.status.nodeRef.name, annotations, spec);
      await sim.run("3s");
      return name;
    },
    endOf: (name) => cluster.podEnds.find(({ pod }) => pod === name),
    /** Runs until these Machines are gone. */
    gone: (machines = first, limit = "15m") =>
      sim.until(() => machines.every(({ metadata }) => !cluster.machines.get(metadata.name)), limit),
  };
}
