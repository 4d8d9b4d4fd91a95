import type { Fields } from "./objects.ts";
import type { Resource } from "./resources.ts";

/** A refusal, which the transport turns into a `Status`. */
export class ApiFailure extends Error {
  override readonly name = "ApiFailure";
  readonly code: number;
  readonly reason: string | undefined;
  readonly details: Fields | undefined;

  constructor(code: number, reason: string | undefined, message: string, details?: Fields) {
    super(message);
    this.code = code;
    this.reason = reason;
    this.details = details;
  }

  get status(): Fields {
    const { message, reason, details, code } = this;
    return { kind: "Status", apiVersion: "v1", metadata: {}, status: "Failure", message, reason, details, code };
  }
}

const titleOf = ({ plural, group }: Resource, name: string): string => `${plural}${group && `.${group}`} "${name}"`;
const detailsOf = ({ plural, group }: Resource, name: string): Fields => ({
  name,
  group: group || undefined,
  kind: plural,
});

export const notFound = (resource: Resource, name: string): ApiFailure =>
  new ApiFailure(404, "NotFound", `${titleOf(resource, name)} not found`, detailsOf(resource, name));

export const alreadyExists = (resource: Resource, name: string): ApiFailure =>
  new ApiFailure(409, "AlreadyExists", `${titleOf(resource, name)} already exists`, detailsOf(resource, name));

export const conflict = (resource: Resource, name: string, why: string): ApiFailure =>
  new ApiFailure(
    409,
    "Conflict",
    `Operation cannot be fulfilled on ${titleOf(resource, name)}: ${why}`,
    detailsOf(resource, name),
  );

export const invalid = (resource: Resource, name: string, field: string, message: string): ApiFailure =>
  new ApiFailure(422, "Invalid", `${resource.kind} "${name}" is invalid: ${field}: ${message}`, {
    name,
    kind: resource.kind,
    causes: [{ reason: "FieldValueInvalid", field, message }],
  });

export const badRequest = (message: string): ApiFailure => new ApiFailure(400, "BadRequest", message);

export const expired = (message: string): ApiFailure => new ApiFailure(410, "Expired", message);
