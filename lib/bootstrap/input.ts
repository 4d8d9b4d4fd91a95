import type { Taint } from "../api/common.ts";

/** Input that no user data can be made of. The message never quotes user data, which may hold secrets. */
export class BootstrapError extends Error {
  override readonly name = "BootstrapError";
  /** From the root of the class's or machine's spec: `bootstrap.userData`. */
  readonly field: string;

  constructor(field: string, message: string) {
    super(message);
    this.field = field;
  }
}

/** How nodes reach the cluster. */
export interface ClusterFacts {
  name: string;
  endpoint: string;
  /** PEM. */
  ca: string;
  serviceCIDR?: string;
  /** A cloud controller is known to lift the taint that a kubelet with `--cloud-provider=external` registers with. */
  initializesNodes?: boolean;
}

/** What a Node registers with. */
export interface Registration {
  labels: Record<string, string>;
  taints: Taint[];
}

/** The user's share of the user data, and the field to blame for it. */
export interface UserText {
  text: string;
  field: string;
}

/** What each bootstrap type is rendered from. */
export interface Ingredients {
  user: UserText;
  cluster: ClusterFacts;
  node: Registration;
  stripesLocalDisks?: boolean;
}

/** A byte order mark or a carriage return after `#!/bin/sh` would keep a script from running at all. */
export function cleanText(text: string): string {
  return text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");
}

export const base64 = (content: string | Uint8Array): string => Buffer.from(content).toString("base64");
