import type { HostCommandStatus } from "../../host-commands.ts";
import { exitCodeIn, MAX_OUTPUT } from "./wrapper.ts";

export const SHELL_DOCUMENT = "AWS-RunShellScript";

/** What SSM says of a command on one instance. */
export interface Report {
  DocumentName?: string;
  Status?: string;
  StatusDetails?: string;
  /** -1 until the agent gives one. */
  ResponseCode?: number;
  StandardOutputContent?: string;
  StandardErrorContent?: string;
}

/** A status that SSM adds one day must not be taken for an end. */
export const hasEnded = (status = ""): boolean => ["Success", "Failed", "TimedOut", "Cancelled"].includes(status);

function exitCodeOf({
  DocumentName,
  Status,
  ResponseCode = -1,
  StandardErrorContent = "",
}: Report): number | undefined {
  if (DocumentName === SHELL_DOCUMENT) return exitCodeIn(StandardErrorContent);
  if (Status === "Success") return 0;
  return Status === "Failed" && ResponseCode > 0 ? ResponseCode : undefined;
}

export function statusOf(report: Report): HostCommandStatus {
  const { Status, StatusDetails = Status, StandardOutputContent: out = "", StandardErrorContent: errors = "" } = report;
  if (!hasEnded(Status)) return { state: "Running", output: out.slice(-MAX_OUTPUT) };

  const exitCode = exitCodeOf(report);
  if (exitCode === undefined) {
    return { state: "Lost", output: `${out}${errors}\nSSM reports ${StatusDetails}`.trimStart().slice(-MAX_OUTPUT) };
  }
  const output = report.DocumentName === SHELL_DOCUMENT ? out : out + errors;
  return { state: exitCode === 0 ? "Succeeded" : "Failed", exitCode, output: output.slice(-MAX_OUTPUT) };
}
