import {
  type CommandInvocation,
  GetCommandInvocationCommand,
  ListCommandInvocationsCommand,
  type ListCommandInvocationsRequest,
  SendCommandCommand,
  type SendCommandRequest,
  SSMClient,
} from "@aws-sdk/client-ssm";
import { instanceIdOf } from "../../../api/names.ts";
import { DriverError } from "../../contract.ts";
import type { HostCommand, HostCommandStatus, HostCommands } from "../../host-commands.ts";
import { awsCodeOf, unless } from "../errors.ts";
import { ownedInstance } from "../instances.ts";
import { allPages, type ClientSource, openSession, type Session } from "../session.ts";
import { type Report, SHELL_DOCUMENT, statusOf } from "./status.ts";
import { KILL_AFTER_SECONDS, wrap } from "./wrapper.ts";

const KEY = /^[A-Za-z0-9-]{1,100}$/;
const DELIVERY_SECONDS = 120;
/** The wrapper stops the script itself, and needs a moment more to say so. */
const WRAPPER_SECONDS = KILL_AFTER_SECONDS + 20;
const MAX_SECONDS = 172_800 - WRAPPER_SECONDS;
const CLOCK_SKEW_MS = 300_000;

const refuse = (message: string): DriverError => new DriverError("InvalidArgument", message);

function programOf(command: HostCommand): Pick<SendCommandRequest, "DocumentName" | "Parameters"> {
  const { key, program, variables, timeoutSeconds } = command;
  if (!KEY.test(key)) throw refuse("a command's key is 1 to 100 letters, digits and dashes");
  if (!(timeoutSeconds > 0 && timeoutSeconds <= MAX_SECONDS)) {
    throw refuse(`a command's timeout is above 0 and at most ${MAX_SECONDS} seconds, not ${timeoutSeconds}`);
  }
  if ("script" in program) {
    const commands = [wrap({ key, script: program.script, variables, timeoutSeconds })];
    const executionTimeout = [String(Math.ceil(timeoutSeconds) + WRAPPER_SECONDS)];
    return { DocumentName: SHELL_DOCUMENT, Parameters: { commands, executionTimeout } };
  }
  const parameters = Object.entries(variables).map(([name, value]): [string, string[]] => {
    if (value.includes("{{")) throw refuse(`SSM would read the {{ in parameter ${name} as a reference`);
    return [name, [value]];
  });
  return { DocumentName: program.document, Parameters: Object.fromEntries(parameters) };
}

async function start(session: Session, command: HostCommand): Promise<{ commandId: string }> {
  const id = instanceIdOf(command.providerID);
  const request = { ...programOf(command), InstanceIds: [id], Comment: command.key, TimeoutSeconds: DELIVERY_SECONDS };
  await ownedInstance(session, command.providerID);
  const reply = await session
    .call("SendCommand", (options) => session.client(SSMClient).send(new SendCommandCommand(request), options))
    .catch((cause: unknown) => {
      if (awsCodeOf(cause) !== "InvalidInstanceId") throw cause;
      const needs = "it must run the SSM agent, under a role with AmazonSSMManagedInstanceCore";
      throw new DriverError("FailedPrecondition", `${id} is not registered with SSM: ${needs}`, { cause });
    });
  if (!reply.Command?.CommandId) throw new DriverError("Internal", "SendCommand gave no command id");
  return { commandId: reply.Command.CommandId };
}

async function invocations(session: Session, request: ListCommandInvocationsRequest): Promise<CommandInvocation[]> {
  const pages = await allPages(session, "ListCommandInvocations", (NextToken, options) =>
    session.client(SSMClient).send(new ListCommandInvocationsCommand({ ...request, NextToken }), options),
  );
  return pages.flatMap((page) => page.CommandInvocations ?? []);
}

/** SSM reports a document of several steps only step by step. The one that failed, or else the last, speaks for it. */
async function reportOfSteps(session: Session, InstanceId: string, CommandId: string): Promise<Report | undefined> {
  const [invocation] = await invocations(session, { InstanceId, CommandId, Details: true });
  const steps = invocation?.CommandPlugins ?? [];
  const step = steps.find(({ Status }) => Status === "Failed") ?? steps.at(-1);
  return invocation && { ...invocation, ResponseCode: step?.ResponseCode, StandardOutputContent: step?.Output };
}

async function read(session: Session, providerID: string, CommandId: string): Promise<HostCommandStatus> {
  const InstanceId = instanceIdOf(providerID);
  const instance = await ownedInstance(session, providerID);
  const report = await session
    .call("GetCommandInvocation", (options) =>
      session.client(SSMClient).send(new GetCommandInvocationCommand({ InstanceId, CommandId }), options),
    )
    .catch((error: unknown) => {
      if (awsCodeOf(error) === "InvalidPluginName") return reportOfSteps(session, InstanceId, CommandId);
      return unless(/^(InvocationDoesNotExist|InvalidCommandId)$/)(error);
    });
  if (!report) throw new DriverError("NotFound", `SSM shows no command ${CommandId} on ${InstanceId}`);

  const status = statusOf(report);
  // SSM would wait out the whole timeout.
  const isInVain = status.state === "Running" && instance.state === "Terminated";
  return isInVain ? { state: "Lost", output: `${InstanceId} was terminated` } : status;
}

/** SSM's Run Command. `SendCommand` has no client token, so the key travels as the command's comment. */
export function ssmHostCommands(host: ClientSource): HostCommands {
  return {
    readLagSeconds: 300,
    start: (command, context) => start(openSession(host, context), command),
    read: ({ providerID, commandId }, context) => read(openSession(host, context), providerID, commandId),
    async find({ providerID, key, since }, context) {
      const session = openSession(host, context);
      await ownedInstance(session, providerID);
      const after = since === undefined ? undefined : new Date(since - CLOCK_SKEW_MS).toISOString();
      const all = await invocations(session, {
        InstanceId: instanceIdOf(providerID),
        Filters: after ? [{ key: "InvokedAfter", value: after.replace(/\.\d+Z$/, "Z") }] : undefined,
      }).catch(unless(/^InvalidInstanceId$/));
      const [newest] = (all ?? [])
        .filter(({ Comment }) => Comment === key)
        .sort((a, b) => Number(b.RequestedDateTime) - Number(a.RequestedDateTime));
      return newest?.CommandId ? { commandId: newest.CommandId } : undefined;
    },
  };
}
