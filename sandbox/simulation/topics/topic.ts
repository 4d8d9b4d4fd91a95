import type { SimulatedAws } from "../../aws/types.ts";
import type { Fields } from "../../kube/objects.ts";
import type { SimulatedCluster } from "../cluster.ts";
import type { ClusterSetting } from "../installation.ts";
import type { Observer } from "../invariants/observer.ts";
import type { Incident, Stage } from "../schedule/stage.ts";
import type { Simulation, SimulationOptions } from "../simulation.ts";

/** A story whose every write is a place to crash. Each is as small as shows the behaviour, since it runs once a write. */
export interface Scenario {
  options?: SimulationOptions;
  /** Sets up what is not a resource, before anything has run. */
  prepare?(sim: Simulation, cluster: SimulatedCluster): void;
  /** Applied, and Ready, before the first crash point. */
  given: Fields[];
  /** Pods under a budget, from the start. */
  pods?: boolean;
  /** Narrows the crash points to these writes, as `function label`, where other scenarios cover the rest. */
  crashesAt?: RegExp;
  /** Rejects unless the story ends as it should. */
  play(sim: Simulation, cluster: SimulatedCluster): Promise<unknown>;
  /** How many instances Drover launches in all. One more would be a spare, or a replacement of a replacement. */
  launches: number;
}

/** What a topic adds to a seed that picks it. The workers, and every fault, are there as in any seed. */
export interface Schedule {
  /** The `loops` of both clusters. Default: `*`. */
  loops?: string;
  /** The `providers` of both clusters. Default: aws. */
  providers?: ClusterSetting["providers"];
  /** The seed has one cluster in place of two. */
  isAlone?: boolean;
  /** Runs for each cluster, once its workers are applied. */
  begin?(stage: Stage): void;
  /** Half of the seed's incidents are drawn from these. */
  incidents: Record<string, Incident>;
  /** Each seed also gets four of these, early enough that they meet. */
  openings?: Record<string, Incident>;
  /** Runs for each cluster when the faults stop. Undoes only what rightly waits for a person. */
  mend?(stage: Stage): void;
  /** Deletes what `begin` and the incidents applied, in the seeds that delete everything. */
  tearDown?(stage: Stage): void;
}

/** What a family of loops adds to the simulation. */
export interface Topic {
  scenarios: Record<string, Scenario>;
  schedule?: Schedule;
  /** The functions of the providers that it adds. */
  handlers?: SimulationOptions["handlers"];
  /** Runs for each cluster of every simulation: plays the topic's part of the world, and holds it to its invariants. */
  watch?(observer: Observer): void;
  /** Each way in which the cluster is not yet as it is declared. Runs often, in every simulation. */
  differences?(cluster: SimulatedCluster, aws: SimulatedAws): Iterable<string>;
  /** What it has counted in a cluster, for the summary of a run of seeds. */
  totals?(cluster: SimulatedCluster): Record<string, number>;
  /** What Drover made and nothing needs any more. */
  leaks?(cluster: SimulatedCluster, aws: SimulatedAws): Iterable<string>;
}
