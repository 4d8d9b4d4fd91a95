/** An error answer of AWS's, shaped as the SDK throws it. `instanceof` with the SDK's own classes works, by name. */
export class AwsError extends Error {
  readonly $fault: "client" | "server";
  readonly $metadata: { httpStatusCode: number; attempts?: number };

  constructor(name: string, message: string, status: number) {
    super(message);
    this.name = name;
    this.$fault = status >= 500 ? "server" : "client";
    this.$metadata = { httpStatusCode: status };
  }
}

export const awsError = (name: string, message: string, status = 400): AwsError => new AwsError(name, message, status);

/** What the SDK throws when the connection breaks: the call may or may not have taken effect. */
export const connectionReset = (): Error =>
  Object.assign(new Error("socket hang up"), { name: "TimeoutError", code: "ECONNRESET" });

/** Something that real AWS may well accept, and that nobody has taught the simulation. */
export class NotSimulated extends Error {
  override readonly name = "NotSimulated";
}
