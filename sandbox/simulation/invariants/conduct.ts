import type { LogLine } from "../../world/types.ts";
import type { CallRecord } from "../calls.ts";
import { DENIAL } from "../network.ts";

/** Refusals that a correct write meets when it loses a race. */
const RACES = /no new finalizers|metadata\.uid/;
const PROGRAMMING_ERRORS =
  /TypeError|is not a function|is not iterable|Cannot read prop|Invalid time value|invalid_type/;
const BOOTSTRAP_TOKEN = /\b[a-z0-9]{6}\.[a-z0-9]{16}\b/;

/** A retry would hide these: a request that the shipped RBAC or schemas refuse. */
export function misconductIn({ label, response }: CallRecord): string | undefined {
  if (!response || ![400, 403, 405, 415, 422].includes(response.status)) return undefined;
  if (response.body.includes(DENIAL) || RACES.test(response.body)) return undefined;
  return `${label} was refused: ${response.body}`;
}

/** And these: a bug that a step caught as if it were an outage, or a secret in the log. */
export function misconductInLog({ functionName, message, fields }: LogLine): string | undefined {
  const text = `${message} ${JSON.stringify(fields)}`;
  if (BOOTSTRAP_TOKEN.test(text)) return `${functionName} logged a bootstrap token in "${message}"`;
  return PROGRAMMING_ERRORS.test(text) ? `${functionName} logged a programming error: ${text}` : undefined;
}
