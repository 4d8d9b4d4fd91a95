/** A mistake that the user can correct. The command line prints its message alone, and exits with code 2. */
export class UsageError extends Error {
  override readonly name: string = "UsageError";
}

/** Something went wrong that is no mistake of the user's and no bug. It prints as its message, with exit code 1. */
export class CommandFailure extends Error {
  override readonly name: string = "CommandFailure";
}
