import type { Command } from "commander";
import { type ClusterFlags, type OutputFlags, withClusterFlags } from "../flags.ts";
import { printJson } from "../output.ts";
import type { NodesFlag } from "../provisioning.ts";

export function addWhyCommand(program: Command): void {
  withClusterFlags(program.command("why"))
    .description("Tell why a pod is pending, or why a machine was launched, is kept or is going")
    .argument("<object...>", "machine/NAME, node/NAME, pod/NAME or pod/NAMESPACE/NAME")
    .option("--nodes-context <name>", "under a hub: the cluster that has the pod")
    .action(async (words: string[], flags: ClusterFlags & OutputFlags & NodesFlag) => {
      const [{ connect }, { parseSubject, readFacts }, { explain }, { renderWhy }] = await Promise.all([
        import("../connection.ts"),
        import("./facts.ts"),
        import("./explain.ts"),
        import("./text.ts"),
      ]);
      const subject = parseSubject(words);
      if (subject.kind === "Pod") {
        const [{ connectBoth }, { explainPod, renderWhyPod }] = await Promise.all([
          import("../provisioning.ts"),
          import("./pod.ts"),
        ]);
        const why = await explainPod(await connectBoth(flags), subject);
        return flags.output === "json" ? printJson(why) : console.log(renderWhyPod(why));
      }
      const facts = await readFacts(await connect(flags), subject);
      if (flags.output === "json") printJson(explain(facts));
      else console.log(renderWhy(explain(facts), facts.now));
    });
}
