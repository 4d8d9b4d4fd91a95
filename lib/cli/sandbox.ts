import type { Command } from "commander";

export function addSandboxCommand(program: Command): void {
  program.command("sandbox").description("run Drover on this machine, against real Kubernetes and a simulated AWS");
}
