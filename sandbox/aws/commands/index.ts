import type { Operations } from "../cloud.ts";
import type { Ec2 } from "../ec2/ec2.ts";

/** What a test can do with SSM's commands, and learn of them. */
export type Commands = object;

export function createCommands(_ec2: Ec2): { operations: Operations; commands: Commands } {
  return { operations: {}, commands: {} };
}
