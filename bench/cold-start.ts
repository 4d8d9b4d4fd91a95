import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { FunctionDefinition } from "../sandbox/world/types.ts";
import { batchOf, type Setting, startContainer } from "./container.ts";
import { type Figure, figure, percentile, type Row, sum, timed } from "./figures.ts";
import { installed } from "./installation.ts";

const STARTS = 15;

/** The median milliseconds from a new process to the end of its first invocation, which sets one message aside. */
async function startOf(setting: Setting, definition?: FunctionDefinition): Promise<number> {
  const times: number[] = [];
  while (times.length < STARTS) {
    const start = async (): Promise<void> => {
      const container = startContainer(setting, definition);
      await container.ask(definition && batchOf({})).finally(container.stop);
    };
    times.push(await timed(start));
  }
  return percentile(times, 0.5);
}

const megabytesIn = (folder: string): number =>
  sum(readdirSync(folder).map((file) => statSync(join(folder, file)).size)) / 1e6;

export async function* coldStartRows(): AsyncGenerator<Row> {
  yield await installed(["demo"], async (setting) => {
    const bare = await startOf(setting);
    const figures: Figure[] = [figure("a bare Node", bare, "ms")];
    for (const definition of setting.functions) {
      figures.push(
        figure(`${definition.name}: start`, await startOf(setting, definition), "ms", 10 * bare),
        figure(`${definition.name}: size`, megabytesIn(join(setting.bundles, definition.name)), "MB", 3),
      );
    }
    return { work: "Cold start on Node 24", figures };
  });
}
