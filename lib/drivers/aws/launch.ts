import { CreateFleetCommand, type CreateFleetResult } from "@aws-sdk/client-ec2";
import { type BatchReply, DriverError } from "../contract.ts";
import { REACTIONS } from "../reactions.ts";
import { awsCodeOf } from "./errors.ts";
import { fleetRequest, type Launch, poolsOf, replyOf } from "./fleet.ts";
import { createTemplate, type Template, templateFor } from "./launch-template.ts";
import { findingsOf } from "./resolved.ts";
import type { Session } from "./session.ts";
import { ownershipTags } from "./tags.ts";

export const MAX_USER_DATA_BYTES = 16_384;

/** The names of templates that this process has seen exist. It only saves calls: EC2 says when one is missing. */
export type KnownTemplates = Set<string>;

const isTemplateMissing = (awsCode: string | undefined): boolean =>
  /^InvalidLaunchTemplate(Name|Id)\.NotFound/.test(awsCode ?? "");

/** However this fails, no instance was launched, so nothing is unclear and no pool is to blame. */
async function provide(session: Session, template: Template, known: KnownTemplates): Promise<void> {
  try {
    await createTemplate(session, template);
    known.add(template.name);
  } catch (error) {
    if (!(error instanceof DriverError) || REACTIONS[error.code] === "Refused") throw error;
    throw new DriverError("Aborted", error.message, { cause: error.cause });
  }
}

export async function launchFleet(
  session: Session,
  launch: Launch,
  known: KnownTemplates,
  now: () => number,
): Promise<BatchReply> {
  const bytes = Buffer.byteLength(launch.userData ?? "");
  if (bytes > MAX_USER_DATA_BYTES) {
    throw new DriverError("InvalidArgument", `the user data has ${bytes} bytes, and EC2 takes ${MAX_USER_DATA_BYTES}`);
  }
  const findings = findingsOf(launch.resolved);
  const pools = poolsOf(launch, findings.parameters.zones);
  if (pools.length === 0) {
    const message = `the class has no subnet, or none of these instance types, in ${launch.zones?.join(", ") ?? "any zone"}`;
    return { instances: [], error: { code: "ResourceExhausted", message } };
  }

  const template = templateFor(session, launch.spec, findings, launch.capacityType);
  const request = fleetRequest(launch, pools, template.name, ownershipTags(session));
  const createFleet = (): Promise<CreateFleetResult> =>
    session.call("CreateFleet", (options) => session.ec2.send(new CreateFleetCommand(request), options));

  const wasKnown = known.has(template.name);
  if (!wasKnown) await provide(session, template, known);
  const result = await createFleet().catch(async (error: unknown) => {
    // A template made a moment ago is merely not visible yet. One that was remembered may have been collected.
    if (!wasKnown || !isTemplateMissing(awsCodeOf(error))) throw error;
    await provide(session, template, known);
    return createFleet();
  });
  if (result.Errors?.some(({ ErrorCode }) => isTemplateMissing(ErrorCode))) known.delete(template.name);
  return replyOf(launch, pools, result, now());
}
