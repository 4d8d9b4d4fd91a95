import { AccessError, type DriverContext, DriverError, type ErrorCode, type ProviderHost } from "kube-drover/driver";

/** One call of the driver: its AWS clients, and whom it is for. */
export interface Session extends DriverContext {
  host: Pick<ProviderHost, "provider" | "providerClient">;
}

/** The first match wins. Anything else may have happened or not, which is `Unavailable`. */
const CODES: [RegExp, ErrorCode][] = [
  [/^(RequestLimitExceeded|Throttling.*|TooManyUpdates)$/, "Aborted"],
  [/^(InsufficientInstanceCapacity|VcpuLimitExceeded|InstanceLimitExceeded)$/, "ResourceExhausted"],
  [/^(UnauthorizedOperation|AccessDenied.*)$/, "PermissionDenied"],
  [/^(ParameterLimitExceeded|OperationNotPermitted|UnsupportedOperation)$/, "FailedPrecondition"],
];

export const isNamed = (error: unknown, name: string): boolean =>
  error instanceof DriverError && error.cause instanceof Error && error.cause.name === name;

/** Makes one AWS call, which fails only with a DriverError. Drover does the retrying. */
export async function call<Reply>(
  { signal }: Session,
  send: (options: { abortSignal: AbortSignal }) => Promise<Reply>,
): Promise<Reply> {
  try {
    return await send({ abortSignal: signal });
  } catch (cause) {
    const { name, message } = cause instanceof Error ? cause : new Error(String(cause));
    const known = cause instanceof AccessError ? "Unauthenticated" : CODES.find(([names]) => names.test(name))?.[1];
    throw new DriverError(known ?? "Unavailable", `${name}: ${message}`.slice(0, 300), { cause });
  }
}
