import { CreateFleetCommand, type CreateFleetResult } from "@aws-sdk/client-ec2";
import { type BatchReply, DriverError } from "../contract.ts";
import { asDriverError, REACTIONS } from "../reactions.ts";
import { awsCodeOf } from "./errors.ts";
import { fleetRequest, poolsOf, replyOf } from "./fleet.ts";
import type { Launch } from "./launch-request.ts";
import { createTemplate, deleteTemplate, type Template, templateFor, withUserData } from "./launch-template.ts";
import { findingsOf } from "./resolved.ts";
import type { Session } from "./session.ts";
import { fleetErrorOf } from "./shortfall.ts";
import { ownershipTags } from "./tags.ts";

export const MAX_USER_DATA_BYTES = 16_384;

/** The names of templates that this process has seen exist. It only saves calls: EC2 says when one is missing. */
export type KnownTemplates = Set<string>;

type CreateFleet = () => Promise<CreateFleetResult>;

const isTemplateMissing = (awsCode: string | undefined): boolean =>
  /^InvalidLaunchTemplate(Name|Id)\.NotFound/.test(awsCode ?? "");

/** However this fails, no instance was launched, so nothing is unclear and no pool is to blame. */
async function provide(session: Session, template: Template): Promise<void> {
  try {
    await createTemplate(session, template);
  } catch (error) {
    if (!(error instanceof DriverError) || REACTIONS[error.code] === "Refused") throw error;
    throw new DriverError("Aborted", error.message, { cause: error.cause });
  }
}

async function fromSharedTemplate(
  session: Session,
  template: Template,
  known: KnownTemplates,
  createFleet: CreateFleet,
): Promise<CreateFleetResult> {
  const wasKnown = known.has(template.name);
  if (!wasKnown) await provide(session, template);
  known.add(template.name);
  const result = await createFleet().catch(async (error: unknown) => {
    // A template made a moment ago is merely not visible yet. One that was remembered may have been collected.
    if (!wasKnown || !isTemplateMissing(awsCodeOf(error))) throw error;
    await provide(session, template);
    return createFleet();
  });
  if (result.Errors?.some(({ ErrorCode }) => isTemplateMissing(ErrorCode))) known.delete(template.name);
  return result;
}

/** A template with a token goes as soon as EC2 has answered. One that stays behind is collected later. */
async function fromOwnTemplate(
  session: Session,
  template: Template,
  createFleet: CreateFleet,
): Promise<CreateFleetResult> {
  const remove = (): Promise<void> => deleteTemplate(session, template.name).catch(() => undefined);
  await provide(session, template);
  const result = await createFleet().catch(async (error: unknown) => {
    const { code, message, cause } = asDriverError(error);
    // The next launch's template would be as new. An unclear outcome has this launch replayed until EC2 sees its own.
    if (isTemplateMissing(awsCodeOf(error))) throw new DriverError("Unavailable", message, { cause });
    if (REACTIONS[code] !== "Unclear") await remove();
    throw error;
  });
  await remove();
  return result;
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
  if (!launch.spec.instanceTypes && !launch.instanceTypes?.length) {
    throw new DriverError(
      "InvalidArgument",
      "the class has no instanceTypes, which only a MachinePool can do without",
      {
        field: "instanceTypes",
      },
    );
  }
  const pools = poolsOf(launch, findings);
  if (pools.length === 0) {
    const message = `the class has no subnet, or none of these instance types, in ${launch.zones?.join(", ") ?? "any zone"}`;
    return { instances: [], error: { code: "ResourceExhausted", message } };
  }

  const template = withUserData(templateFor(session, launch.spec, findings, launch.capacityType), launch);
  const request = fleetRequest(launch, pools, template.name, ownershipTags(session));
  const createFleet: CreateFleet = () =>
    session
      .call("CreateFleet", (options) => session.ec2.send(new CreateFleetCommand(request), options))
      .catch((error: unknown) => {
        throw fleetErrorOf(launch, pools, asDriverError(error));
      });
  const result = await (launch.holdsToken
    ? fromOwnTemplate(session, template, createFleet)
    : fromSharedTemplate(session, template, known, createFleet));
  return replyOf(launch, pools, result, now());
}
