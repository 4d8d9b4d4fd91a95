import { images } from "../sandbox/aws/index.ts";
import { onWrite } from "../sandbox/simulation/invariants/observer.ts";
import { type Figure, figure, type Row, sum } from "./figures.ts";
import { emptyFleet, isKubernetes, usageDuring, usageOfGrowing } from "./usage.ts";

const SURGE_PERCENT = 10;

/**
 * Rolls machines that each run one pod with 30 s of grace. The floor is what the same run's boots and drains would take
 * back to back, shared among the places of the surge: a boot is from an instance's launch to its Node's registration as
 * Ready, and a drain from the first eviction on a Node to the end of its last pod.
 */
export async function rolloutFigures(machines: number): Promise<Figure[]> {
  const sim = await emptyFleet(1);
  const cluster = sim.cluster();
  cluster.deployments.patch("workers", { spec: { strategy: { rollingUpdate: { maxSurge: `${SURGE_PERCENT}%` } } } });
  await usageOfGrowing(sim, machines);
  cluster.runWorkload({ replicas: machines, minAvailable: machines / 2 });
  await sim.run("1m");
  sim.ec2.refillBuckets();

  const old = new Set(cluster.nodes.list().map(({ metadata }) => metadata.name));
  const launchedAt = new Map<string | undefined, number>();
  const boots: number[] = [];
  sim.ec2.onInstance((change, { providerID }) => void (change === "launched" && launchedAt.set(providerID, sim.now())));
  onWrite(cluster, "nodes", ({ object: { metadata, spec }, before, isGone }) => {
    if (!before) boots.push(sim.now() - (launchedAt.get(spec.providerID) ?? Number.NaN));
    if (isGone) old.delete(metadata.name);
  });
  const { minutes, calls } = await usageDuring(sim, async () => {
    cluster.classes.patch("general", { spec: { providerSpec: { image: images.second } } });
    await sim.until(() => old.size === 0, "2h");
    await sim.converge();
  });

  const drains = [...new Set(cluster.podEnds.map(({ node }) => node))].map((name) => {
    const ends = cluster.podEnds.filter(({ node }) => node === name);
    return Math.max(...ends.map(({ at }) => at)) - Math.min(...ends.map(({ askedAt = Number.NaN }) => askedAt));
  });
  const floor = sum([...boots, ...drains]) / 1000 / ((machines * SURGE_PERCENT) / 100);
  return [
    figure("from the edit until it is Ready", minutes * 60, "s", undefined, floor),
    figure("the same, against the floor", (minutes * 60) / floor, "times", 1.25),
    figure("instances launched, for each machine", launchedAt.size / machines, "", 1),
    figure("evictions, for each pod", cluster.podEnds.length / machines, "", 1),
    figure("Kubernetes requests, for each machine", calls.filter(isKubernetes).length / machines, ""),
  ];
}

export async function* rolloutRows(): AsyncGenerator<Row> {
  yield { work: `A rollout of 1,000 machines with a surge of ${SURGE_PERCENT}%`, figures: await rolloutFigures(1000) };
}
