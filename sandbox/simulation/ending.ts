import { LABEL } from "../../lib/api/names.ts";
import { timeOf } from "../../lib/model/objects.ts";
import { hasHeadroom } from "../../lib/model/provision/headroom.ts";
import { YOUNG_MS } from "../../lib/model/provision/rooms.ts";
import type { Change } from "../kube/store.ts";
import type { SimulatedCluster } from "./cluster.ts";
import { DROVER } from "./network.ts";
import type { Simulation } from "./simulation.ts";

/** The cluster converges, nothing is left over, and one more sweep changes nothing but the heartbeat. */
export async function comeToRest(sim: Simulation, limit = "45m"): Promise<void> {
  await sim.converge(limit);
  // Collecting takes a few sightings, so what is left over is a leak only once it has had the time.
  for (let waited = 0; sim.leaks().length > 0; waited++) {
    if (waited === 120) sim.fail("leak", sim.leaks().join("\n  "));
    await sim.run("15s");
  }
  // Kubernetes collects the pods of a Node that has gone only after a while, and their successors may need a machine.
  await sim.until(() => !sim.clusters.some(hasPodWithoutNode), "5m");
  // What has just ended a leak, such as a class's new image, may be about to start a rollout.
  await sim.run("2s");
  await sim.converge(limit);

  for (let rounds = 0; headroomSettlesAt(sim) > sim.now(); rounds++) {
    if (rounds === 10) sim.fail("quiet", "a pool with headroom keeps getting new machines");
    await sim.run(`${headroomSettlesAt(sim) - sim.now()}ms`);
    await sim.converge(limit);
    if (sim.leaks().length > 0) return comeToRest(sim, limit);
  }

  const [letter] = sim.world.deadLetters();
  if (letter) sim.fail("leak", `a message was dead-lettered: ${letter.body}`);
  if (sim.world.recursionStops() > 0) sim.fail("conduct", "Lambda stopped a chain of invocations as recursive");

  // The first sweep may still tidy up after a wake-up that was lost. The second has no such excuse.
  const [fallbacks, savings, reclaimed] = [fallbacksIn(sim), savingsIn(sim), reclaimedIn(sim)];
  if ((await changesOfSweep(sim)).length === 0) return;
  const changes = await changesOfSweep(sim);
  if (changes.length === 0) return;

  // A return to spot may fall due just then. It excuses the changes only if it leaves fewer machines to return.
  // So may consolidation, once machines have rested. The invariant of that name sees to it that it ends.
  // So may the end of a reclaimed capacity pool's time on record.
  await sim.converge(limit);
  if (fallbacksIn(sim) < fallbacks || savingsIn(sim) > savings || reclaimedIn(sim) < reclaimed)
    return comeToRest(sim, limit);
  sim.fail("quiet", `a sweep of a settled cluster changed ${changes.join(", ")}`);
}

const hasPodWithoutNode = ({ pods, nodes }: SimulatedCluster): boolean =>
  pods.list().some(({ spec }) => spec.nodeName && !nodes.get(spec.nodeName));

const fallbacksIn = ({ clusters }: Simulation): number =>
  clusters.flatMap(({ machines }) => machines.list()).filter(({ metadata }) => metadata.labels?.[LABEL.fallback])
    .length;

const reclaimedIn = ({ clusters }: Simulation): number =>
  clusters.flatMap(({ sets }) => sets.list()).flatMap(({ status }) => status.reclaimedPools ?? []).length;

/** Headroom may move as a new Node settles, and pods that land on it are seen only by the next sweep. */
function headroomSettlesAt({ clusters }: Simulation): number {
  const machines = clusters.flatMap((each) => (each.pools.list().some(hasHeadroom) ? each.machines.list() : []));
  return Math.max(0, ...machines.map(({ status }) => timeOf(status.joinedAt) + YOUNG_MS + 65_000));
}

const savingsIn = ({ logs }: Simulation): number =>
  logs.filter((line) => line.message === "disruption moved on" && line.fields.disruption === "Consolidation").length;

async function changesOfSweep(sim: Simulation): Promise<string[]> {
  const changes: string[] = [];
  let heartbeats = 0;
  const note = ({ by, resource, object }: Change): void => {
    if (by !== DROVER) return;
    if (resource.kind === "Lease") heartbeats++;
    else changes.push(`${resource.kind} ${object.metadata.name}`);
  };
  const stops = [
    ...sim.clusters.map(({ api }) => api.store.onChange(note)),
    sim.aws.onCall(({ service, action, write }) => void (service === "ec2" && write && changes.push(action))),
  ];
  void sim.world.tick();
  await sim.until(() => heartbeats >= sim.clusters.length, "3m");
  await sim.run("5s");
  for (const stop of stops) stop();
  return changes;
}

/** Deletes all that users applied. Nothing may stay behind, launch templates included. */
export async function tearDown(sim: Simulation): Promise<void> {
  for (const cluster of sim.clusters) {
    const { deployments, pools, classes, secrets, sets, machines } = cluster;
    for (const resources of [deployments, pools, classes, secrets, sets, machines]) {
      const roots = resources.list().filter(({ metadata }) => !metadata.ownerReferences);
      for (const { metadata } of roots) resources.delete(metadata.name);
    }
  }
  await comeToRest(sim);
  await sim.until(() => sim.clusters.every(({ secrets }) => secrets.list().length === 0), "10m");

  // A template is spared for an hour. While SQS loses every message, that hour costs next to nothing.
  sim.aws.behaviour.loseMessage = 1;
  await sim.run("61m");
  sim.aws.behaviour.loseMessage = 0;
  for (let waited = 0; sim.ec2.launchTemplates().length > 0; waited++) {
    if (waited === 30) sim.fail("leak", `${sim.ec2.launchTemplates().length} launch templates are never collected`);
    await sim.run("1m");
  }
}
