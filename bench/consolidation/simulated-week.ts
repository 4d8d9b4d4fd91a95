import { createSimulation } from "../../sandbox/simulation/index.ts";
import { onWrite } from "../../sandbox/simulation/invariants/observer.ts";
import type { Workload } from "../../sandbox/simulation/workload.ts";
import { figure, type Row } from "../figures.ts";
import { hourlyCostIn, poolManifests } from "../pool.ts";
import type { App } from "../scheduling/data.ts";
import { type Change, changesOf, generatedApps, SEEDS } from "./week.ts";

export interface Played {
  dollars: number;
  /** The minute of each. */
  evictions: number[];
  /** How often Drover took a Deployment's last ready pod. */
  outages: number;
}

/** Plays these minutes against Drover's own functions, with a pool of default settings. */
export async function playSimulated(minutes: Change[][]): Promise<Played> {
  const sim = await createSimulation();
  const cluster = sim.cluster();
  cluster.apply(...poolManifests());
  await sim.converge();

  const workloads = new Map<string, Workload>();
  /** By each new revision, the one that it replaces. */
  const rolling = new Map<Workload, Workload>();
  function workloadOf({ name, cpu, memory, isJob }: App): Workload {
    const pod = isJob ? { spec: { restartPolicy: "Never" } } : undefined;
    const options = { name, replicas: 0, deployment: true, requests: { cpu: `${cpu}m`, memory }, pod };
    const workload = workloads.get(name) ?? cluster.runWorkload(options);
    workloads.set(name, workload);
    return workload;
  }
  function apply(change: Change): void {
    const workload = workloadOf(change.app);
    if (change.is === "Scale") workload.scale(change.replicas);
    else {
      workloadOf(change.next).scale(workload.replicas());
      rolling.set(workloadOf(change.next), workload);
    }
  }

  const played: Played = { dollars: 0, evictions: [], outages: 0 };
  let minute = 0;
  onWrite(cluster, "pods", ({ object: { metadata }, startsDeletion, byDrover }) => {
    if (!startsDeletion || !byDrover) return;
    played.evictions.push(minute);
    const workload = workloads.get(metadata.labels?.app ?? "");
    if (!workload || workload.replicas() === 0) return;
    // During a deploy, the old revision's pods are the Deployment's too.
    if (workload.running().length === 0 && !rolling.get(workload)?.running().length) played.outages++;
  });
  for (const changes of minutes) {
    changes.forEach(apply);
    for (const [next, old] of rolling) {
      old.scale(Math.min(old.replicas(), Math.max(0, next.replicas() - next.running().length)));
      if (old.replicas() === 0) rolling.delete(next);
    }
    await sim.run("1m");
    played.dollars += hourlyCostIn(sim.aws) / 60;
    // A week's records would fill the memory.
    [sim.calls.length, sim.logs.length] = [0, 0];
    minute++;
  }
  return played;
}

export async function* simulatedWeekRows(): AsyncGenerator<Row> {
  for (const seed of SEEDS) {
    const { dollars, evictions, outages } = await playSimulated(changesOf(generatedApps(seed), seed, 7));
    yield {
      work: `A week of daily load, deploys and jobs in the simulation, seed ${seed}`,
      figures: [
        figure("evictions that left a Deployment no ready pod", outages, "", 0),
        figure("evictions", evictions.length, ""),
        figure("the bill", dollars, "$"),
      ],
    };
  }
}

export async function* steadyRows(): AsyncGenerator<Row> {
  for (const seed of SEEDS) {
    const { evictions } = await playSimulated(changesOf(generatedApps(seed), seed, 1, true));
    yield {
      work: `A day of steady load in the simulation, seed ${seed}`,
      figures: [
        figure("evictions in the first hour", evictions.filter((minute) => minute < 60).length, ""),
        figure("evictions after it", evictions.filter((minute) => minute >= 60).length, "", 0),
      ],
    };
  }
}
