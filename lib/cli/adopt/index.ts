import type { Command } from "commander";
import { type ClusterFlags, type OutputFlags, withClusterFlags } from "../flags.ts";
import { counted, isConfirmed, printJson, table } from "../output.ts";
import { CommandFailure, UsageError } from "../usage.ts";
import type { AdoptionPlan } from "./plan.ts";

interface Flags extends ClusterFlags, OutputFlags {
  selector?: string;
  nodesContext?: string;
  oldContext?: string;
  yes?: boolean;
}

const rowsOf = ({ adoptees }: AdoptionPlan) =>
  adoptees.map(({ host, node, machine, tags }) => ({
    instance: host.id,
    node,
    zone: host.zone,
    type: host.type,
    machine,
    tags,
  }));

export function addAdoptCommand(program: Command): void {
  withClusterFlags(program.command("adopt"))
    .description("Bring running instances under a paused deployment or an inactive control-plane set, restarting none")
    .argument("<target>", "NAME, machinedeployment/NAME or controlplanemachineset/cluster")
    .argument("[instance...]", "instance ids or providerIDs")
    .option("-l, --selector <labels>", "the instances of the Nodes with these labels")
    .option("--old-context <name>", "where the old controller keeps its Machines, if that is another cluster")
    .option("--nodes-context <name>", "under a hub: the cluster that has the Nodes")
    .option("-y, --yes", "carry out the plan without asking")
    .action(async (word: string, instances: string[], flags: Flags) => {
      if (instances.length === 0 && flags.selector === undefined)
        throw new UsageError("name the instances, or select their Nodes with --selector");
      const [
        { connect },
        { operatorClients },
        { openHosts },
        { parseTarget, spelled },
        { planAdoption, whoSweeps },
        { adopt },
      ] = await Promise.all([
        import("../connection.ts"),
        import("../aws.ts"),
        import("../instances.ts"),
        import("../target.ts"),
        import("./plan.ts"),
        import("./adopt.ts"),
      ]);
      const request = { target: parseTarget([word]), instances, nodeSelector: flags.selector };
      const resource = spelled(request.target);
      const connection = await connect(flags);
      const identity = await whoSweeps(connection);
      const surroundings = {
        connection,
        identity,
        workload: flags.nodesContext ? await connect({ context: flags.nodesContext }) : connection,
        others: flags.oldContext ? [await connect({ context: flags.oldContext })] : [],
        hosts: await openHosts(operatorClients(), identity),
      };

      const plan = await planAdoption(request, surroundings);
      const say = flags.output === "text" ? console.log : console.error;
      say(
        `Plan for ${resource} in the cluster ${identity.cluster}, in ${identity.account} ${identity.region}:\n${describePlan(plan)}`,
      );
      const isDone =
        plan.adoptees.length === 0 ||
        (await isConfirmed(flags.yes, `Adopt ${counted(plan.adoptees.length, "instance")}?`));
      if (isDone && plan.adoptees.length > 0) {
        // The question may have stood for a long time.
        const fresh = flags.yes ? plan : await planAdoption(request, surroundings);
        if (JSON.stringify(rowsOf(fresh)) !== JSON.stringify(rowsOf(plan)))
          throw new CommandFailure("the plan has changed; run this again");
        await adopt(fresh, surroundings);
      }

      const next = plan.home.resume.map((words) => `kubectl -n ${connection.namespace} ${words}`);
      if (flags.output === "json")
        printJson({ resource, identity, instances: rowsOf(plan), warnings: plan.warnings, adopted: isDone, next });
      else if (isDone)
        say(
          [`\nAdopted. ${resource} acts on them once you run this, or make the same change in Git:`, ...next].join(
            "\n  ",
          ),
        );
    });
}

function describePlan(plan: AdoptionPlan): string {
  const rows = rowsOf(plan);
  if (rows.length === 0) return "  Every instance that you named is adopted already.";
  const tags = Object.entries(rows[0]?.tags ?? {}).map(([key, value]) => `${key}=${value}`);
  const cells = rows.map(({ instance, node, zone, type, machine }) => ({
    cells: [instance, node, zone, type, machine],
  }));
  return [
    `  1. Create ${counted(rows.length, "Machine")}.`,
    `  2. Tag their instances: ${tags.join(", ")}.`,
    "  3. Wait until Drover has matched each to its Node. Nothing is launched, restarted or terminated.",
    "",
    table(["INSTANCE", "NODE", "ZONE", "TYPE", "MACHINE"], cells),
    ...plan.warnings.map((warning) => `warning: ${warning}`),
  ].join("\n");
}
