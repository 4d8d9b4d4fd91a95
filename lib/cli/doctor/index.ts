import type { Command } from "commander";
import { type ClusterFlags, namespaceName, type OutputFlags, outputOption } from "../flags.ts";
import { counted, oneLine, type Paint, paintFor, printJson } from "../output.ts";
import type { Check } from "./check.ts";

interface Flags extends ClusterFlags, OutputFlags {
  config: string;
  cluster?: string;
  profile?: string[];
  redrive?: boolean;
}

/** Exits 1 if a check fails or could not be made. */
export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .description("Check an installation link by link, and give the remedy for each failure. It changes nothing")
    .option("--config <file>", "the drover.yaml that was deployed", "drover.yaml")
    .option("--cluster <name>", "only this cluster (default: all)")
    .option("--context <name>", "the kubeconfig context of that cluster's resources (default: the one named after it)")
    .option("-n, --namespace <name>", "their namespace (default: as in drover.yaml)", namespaceName)
    .option("--profile <names...>", "AWS profiles, one for each account (default: your current credentials)")
    .option("--redrive", "send dead letters back to their queues")
    .addOption(outputOption())
    .action(async (flags: Flags) => {
      const [{ readInstallation }, { loadKubeconfig }, { operatorClients }, { examine }] = await Promise.all([
        import("../installation.ts"),
        import("../kubeconfig.ts"),
        import("../aws.ts"),
        import("./examine.ts"),
      ]);
      const installation = readInstallation(flags.config);
      const credentials = (flags.profile ?? [undefined]).map((profile) => operatorClients(profile));
      const checks = await examine({ ...flags, installation, credentials, kubeconfig: loadKubeconfig() });
      const healthy = checks.every(({ result }) => result === "ok");
      if (!healthy) process.exitCode = 1;
      if (flags.output === "json") printJson({ installation: installation.name, healthy, checks });
      else console.log(render(installation.name, checks, paintFor()));
    });
}

const MARKS = { ok: ["good", "ok  "], failed: ["bad", "FAIL"], unknown: ["busy", "?   "] } as const;

function render(installation: string, checks: Check[], paint: Paint): string {
  const width = Math.max(...checks.map(({ name }) => name.length));
  const lines = checks.flatMap(({ cluster, name, result, message, remedy }, i) => {
    const [tone, mark] = MARKS[result];
    return [
      ...(i === 0
        ? [`Installation ${installation}`]
        : cluster === checks[i - 1]?.cluster
          ? []
          : ["", `Cluster ${cluster}`]),
      `  ${paint(tone, mark)}  ${name.padEnd(width)}  ${oneLine(message)}`,
      ...(remedy ? [`        ${" ".repeat(width)}  ${paint(tone, `→ ${oneLine(remedy)}`)}`] : []),
    ];
  });
  const [failures, unknowns] = ["failed", "unknown"].map(
    (wanted) => checks.filter(({ result }) => result === wanted).length,
  );
  return [...lines, "", `${counted(checks.length, "check")}: ${failures} failed, ${unknowns} could not be made.`].join(
    "\n",
  );
}
