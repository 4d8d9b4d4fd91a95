import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { CreateSecretCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { DEFAULT_NAMESPACE } from "../lib/api/names.ts";
import { manifestsFor } from "../lib/cli/manifests.ts";
import { bodyOf } from "../lib/runtime/keys.ts";
import { RESERVE_MS } from "../lib/runtime/runner.ts";
import { startControlPlane } from "../sandbox/control-plane/index.ts";
import { droverKubeconfig, secretNameOf } from "../sandbox/live/config.ts";
import { kubernetesTools } from "../sandbox/tools/index.ts";
import type { FunctionDefinition } from "../sandbox/world/types.ts";
import { batchOf, type Container, startContainer, type Used } from "./container.ts";
import { type Figure, figure, type Row } from "./figures.ts";
import { INSTALLATION, type Installed, installed } from "./installation.ts";
import { type Population, populate } from "./population.ts";
import { adminOf, until } from "./stage.ts";

/** A third is to spare. */
const USABLE = 2 / 3;
/** Lambda gives a whole core at this much memory, and a share of one below it. */
const MB_A_CORE = 1769;

const count = ({ lines }: Container, text: string): number => lines.filter((line) => line.includes(text)).length;

function figuresOf(name: string, { memoryMb, timeoutSeconds }: FunctionDefinition, used: Used, waited = 0): Figure[] {
  const given = timeoutSeconds - RESERVE_MS / 1000;
  const seconds = waited + used.cpuSeconds * Math.max(1, MB_A_CORE / memoryMb);
  return [
    figure(`${name}: peak memory`, used.peakMb, "MB", memoryMb * USABLE),
    figure(`${name}: time on its share of a core`, seconds, "s", given * USABLE),
  ];
}

async function inContainer(
  setting: Installed,
  name: string,
  work: (container: Container, definition: FunctionDefinition) => Promise<Figure[]>,
): Promise<Figure[]> {
  const definition = setting.functions.find((each) => each.name === name);
  if (!definition) throw new Error(`the stack has no function ${name}`);
  const container = startContainer(setting, definition);
  const figures = await work(container, definition).finally(container.stop);
  // Fifty clusters' opening lists may time out on the one API server. The relay tries again, and that work is counted too.
  const watchingFrom = container.lines.findLastIndex((line) => line.includes('"watching"'));
  const complaint = container.lines.find(
    (line, index) => /"level":"(WARN|ERROR)"/.test(line) && !(index < watchingFrom && line.includes("did not answer")),
  );
  if (complaint) throw new Error(`${name} did not do its work: ${complaint}`);
  return figures;
}

/** A window's work: the opening lists, and a status from every kubelet. The rest of a window is waiting. */
const relay = (setting: Installed, clusters: string[], population: Population): Promise<Figure[]> =>
  inContainer(setting, "relay", async (container, definition) => {
    const window = container.ask(batchOf({ version: 1, until: Date.now() + 3_600_000, clusters }));
    const isWatching = (): boolean => count(container, '"watching"') === clusters.length;
    await Promise.race([until("the watches", isWatching), window]);
    if (!isWatching()) throw new Error("the relay's window ended before it watched every cluster");
    await population.postStatuses();
    await delay(3000);
    return figuresOf("relay", definition, await container.ask());
  });

const sweep = (setting: Installed, cluster: string): Promise<Figure[]> =>
  inContainer(setting, "core", async (container, definition) => {
    const before = await container.ask();
    const from = performance.now();
    const after = await container.ask(batchOf(bodyOf({ cluster, loop: "sweep", name: "" })));
    const cpuSeconds = after.cpuSeconds - before.cpuSeconds;
    const waited = Math.max(0, (performance.now() - from) / 1000 - cpuSeconds);
    return figuresOf("sweep", definition, { ...after, cpuSeconds }, waited);
  });

export async function* memoryRows(): AsyncGenerator<Row> {
  const names = Array.from({ length: 50 }, (_, index) => `cluster-${index}`);
  yield* await installed(names, async (setting) => {
    const plane = await startControlPlane({
      name: "shared",
      dir: join(setting.dir, "shared"),
      tools: await kubernetesTools({ onProgress: console.error }),
      objects: manifestsFor({ namespace: DEFAULT_NAMESPACE, loops: ["*"] }),
      controllers: false,
    });
    try {
      // Each registered cluster has connections and watches of its own, to the one API server.
      for (const name of names) {
        const secret = { Name: secretNameOf(INSTALLATION, name), SecretString: droverKubeconfig(plane) };
        await setting.connect(SecretsManagerClient).send(new CreateSecretCommand(secret));
      }
      const population = await populate(adminOf(plane, DEFAULT_NAMESPACE));
      await population.growTo(100);
      const many = await relay(setting, names, population);
      console.error("Writing 5,000 Machines and Nodes. This takes a few minutes.");
      await population.growTo(5000);
      const large = [...(await relay(setting, ["cluster-0"], population)), ...(await sweep(setting, "cluster-0"))];
      return [
        { work: "50 clusters of 100 nodes", figures: many },
        { work: "One cluster of 5,000 nodes", figures: large },
      ];
    } finally {
      await plane.stop();
    }
  });
}
