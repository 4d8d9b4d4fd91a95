import { fileURLToPath } from "node:url";
import { instanceIdOf } from "../../lib/api/names.ts";
import { CommandFailure } from "../../lib/cli/usage.ts";
import { createReporter, isOpen, isReady, isServing, type Scene } from "./news.ts";

export const EXAMPLE = fileURLToPath(new URL("../../examples/spot-pool.yaml", import.meta.url));

const PODS = 4;
export const REQUESTS = { cpu: "1500m", memory: "3Gi" };
const LOOK_MS = 100;
const LONGEST_CHAPTER_MS = 120_000;

/** Where the story plays: a sandbox, or the simulation. */
export interface Stage {
  now(): number;
  wait(ms: number): Promise<void>;
  look(): Promise<Scene>;
  applyExample(): Promise<unknown>;
  /** Pods of one app, each with `REQUESTS`, and with a disruption budget. */
  runPods(replicas: number, minAvailable: number): Promise<unknown>;
  interrupt(machine: string): Promise<unknown>;
}

/** Plays the story, and prints each thing when it is first seen. It rejects if Drover does not do its part. */
export async function tell(stage: Stage): Promise<void> {
  const newsOf = createReporter();
  const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

  async function chapter(title: string, act: () => Promise<unknown>, isOver: (scene: Scene) => boolean) {
    console.log(`\n${title}`);
    const startedAt = stage.now();
    await act();
    for (;;) {
      const scene = await stage.look();
      const tookMs = stage.now() - startedAt;
      for (const sentence of newsOf(scene)) console.log(`${seconds(tookMs).padStart(8)}  ${sentence}`);
      if (isOver(scene)) return { scene, took: seconds(tookMs) };
      if (tookMs > LONGEST_CHAPTER_MS) throw new CommandFailure(`this did not finish in ${seconds(tookMs)}`);
      await stage.wait(LOOK_MS);
    }
  }

  const isWhole = ({ machines, nodes }: Scene): boolean =>
    machines.every(({ status }) => status.phase === "Running") &&
    nodes.length === machines.length &&
    nodes.every(isReady);
  const allServe = ({ pods }: Scene): boolean => pods.length === PODS && pods.every(isServing);

  await chapter(
    "1. Declare a pool in a cluster that has no nodes: kubectl apply -f examples/spot-pool.yaml",
    stage.applyExample,
    ({ pools }) => pools.some(isOpen),
  );
  const { scene, took } = await chapter(
    `2. Run ${PODS} pods of ${REQUESTS.cpu} and ${REQUESTS.memory}, under a budget that lets one go at a time`,
    () => stage.runPods(PODS, PODS - 1),
    (now) => isWhole(now) && allServe(now),
  );

  const victim = scene.machines.find(({ status }) => status.nodeRef?.name === scene.pods[0]?.spec.nodeName);
  if (!victim?.spec.providerID) throw new CommandFailure("no Machine holds the first pod");
  const id = instanceIdOf(victim.spec.providerID);
  const replaced = await chapter(
    `3. EC2 warns that it takes ${id} back in two minutes: drover sandbox interrupt ${victim.metadata.name}`,
    () => stage.interrupt(victim.metadata.name),
    (now) =>
      isWhole(now) &&
      allServe(now) &&
      now.machines.every(({ metadata }) => metadata.uid !== victim.metadata.uid) &&
      now.instances.some((instance) => instance.id === id && instance.state === "terminated"),
  );

  console.log(
    `\nThe pods ran ${took} after they arrived. The warned machine was replaced, drained and gone ` +
      `${replaced.took} after its warning.\nOn AWS, an instance takes longer to boot than the second that it gets here.`,
  );
}
