import type { Command } from "commander";
import { type ClusterFlags, type OutputFlags, withClusterFlags } from "../flags.ts";
import { counted, isConfirmed, printJson, table } from "../output.ts";
import type { ReleasePlan } from "./plan.ts";

interface Flags extends ClusterFlags, OutputFlags {
  config?: string;
  cluster?: string;
  nodesContext?: string;
  yes?: boolean;
}

export function addReleaseCommand(program: Command): void {
  withClusterFlags(program.command("release"))
    .description("Let go of a cluster's machines: remove Drover's tags and finalizers, and leave the instances running")
    .option("--config <file>", "drover.yaml, if the namespace no longer says which cluster it is")
    .option("--cluster <name>", "the cluster in that file")
    .option("--nodes-context <name>", "under a hub: the cluster that has the Nodes")
    .option("-y, --yes", "carry out the plan without asking")
    .action(async (flags: Flags) => {
      const [{ connect }, { operatorClients }, { openHosts }, { identify, planRelease }, { release }] =
        await Promise.all([
          import("../connection.ts"),
          import("../aws.ts"),
          import("../instances.ts"),
          import("./plan.ts"),
          import("./release.ts"),
        ]);
      const connection = await connect(flags);
      const identity = await identify(connection, flags);
      const hosts = await openHosts(operatorClients(), identity);
      const workload = flags.nodesContext ? await connect({ context: flags.nodesContext }) : connection;
      const plan = await planRelease(connection, hosts, identity, workload);

      const isText = flags.output === "text";
      (isText ? console.log : console.error)(describePlan(plan));
      const isDone = await isConfirmed(flags.yes, `Release the cluster ${identity.cluster}?`);
      if (isDone) await release(connection, hosts, identity, workload);
      if (!isText) printJson({ ...plan, released: isDone });
      else if (isDone)
        console.log("\nReleased. The instances run on, and deleting Drover's resources no longer affects them.");
    });
}

function describePlan({ identity, namespace, instances, objects, nodes, warnings }: ReleasePlan): string {
  const rows = instances.map(({ id, state, machine }) => ({ cells: [id, state, machine ?? "<none>"] }));
  return [
    `Plan for the cluster ${identity.cluster} of ${identity.installation}, in ${identity.account} ${identity.region}:`,
    `  1. Mark ${counted(objects.length, "object")} in the namespace ${namespace} as released, so that Drover leaves them alone.`,
    `  2. Cancel the disruptions of ${counted(nodes.length, "Node")}: remove their taints and cordons, and put surged pods back.`,
    `  3. Remove the drover.io/ tags from ${counted(instances.length, "instance")}.`,
    "  4. Remove Drover's finalizers.",
    ...(rows.length > 0 ? ["", table(["INSTANCE", "STATE", "MACHINE"], rows)] : []),
    ...warnings.map((warning) => `warning: ${warning}`),
  ].join("\n");
}
