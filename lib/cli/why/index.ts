import type { Command } from "commander";
import { type ClusterFlags, type OutputFlags, withClusterFlags } from "../flags.ts";
import { printJson } from "../output.ts";

export function addWhyCommand(program: Command): void {
  withClusterFlags(program.command("why"))
    .description("Tell why a machine was launched, why it is kept or is going, and what it waits for")
    .argument("<object...>", "machine/NAME or node/NAME")
    .action(async (words: string[], flags: ClusterFlags & OutputFlags) => {
      const [{ connect }, { parseSubject, readFacts }, { explain }, { renderWhy }] = await Promise.all([
        import("../connection.ts"),
        import("./facts.ts"),
        import("./explain.ts"),
        import("./text.ts"),
      ]);
      const subject = parseSubject(words);
      const facts = await readFacts(await connect(flags), subject);
      if (flags.output === "json") printJson(explain(facts));
      else console.log(renderWhy(explain(facts), facts.now));
    });
}
