import * as z from "zod";
import { count, timestamp } from "./common.ts";

const member = z.object({
  id: z.string().describe("The member's id, in hexadecimal."),
  name: z.string().optional().describe("Its name. A member that has not started has none."),
  peerURLs: z.array(z.string()).describe("Where the other members reach it."),
  isLearner: z.boolean().describe("It has no vote yet."),
  isLeader: z.boolean().describe("It leads the cluster."),
  unhealthySince: timestamp.optional().describe("Since when it has failed every health check."),
  machine: z.string().optional().describe("The Machine that it runs on."),
});
export type Member = z.infer<typeof member>;

const explanation = z.object({
  reason: z.string().describe("One CamelCase word for programs."),
  message: z.string().describe("The same for people."),
});

const joiner = z.object({
  uid: z.string().describe("The Machine's UID."),
  addresses: z.array(z.string()).describe("Its instance's addresses, by which its member is recognised."),
  publicKey: z.string().describe("The key, made on its host, that the certificate key is encrypted to."),
  sealedKey: z.string().optional().describe("The certificate key, encrypted so that only that host can read it."),
});

const operation = z.object({
  type: z.enum(["Join", "Cancel", "Remove"]).describe("Cancel takes back a join that failed or is no longer wanted."),
  machine: z.string().describe("The Machine that it is about."),
  uid: z.string().describe("That Machine's UID."),
  stage: z.enum(["Share", "Join", "Verify", "Fence", "Remove", "Recheck"]).describe("How far it is."),
  since: timestamp.describe("When the stage began."),
  cause: z.string().optional().describe("Why the join is cancelled."),
});
export type Operation = z.infer<typeof operation>;

const action = z.enum(["observe", "prepare", "share", "join", "fence", "remove"]);
export type Action = z.infer<typeof action>;

const command = z.object({
  action: action.describe("Which script it runs."),
  machine: z.string().describe("The Machine that it runs on."),
  providerID: z.string().describe("That Machine's instance."),
  variables: z.record(z.string(), z.string()).optional().describe("The script's input. It holds no secret."),
  key: z.string().describe("The host runs it once under this key, however often it is sent."),
  basis: z.string().describe("A hash of the Machines' states when it was decided on."),
  decidedAt: timestamp.describe("When that was."),
  id: z.string().optional().describe("The provider's id for it, once it is known to be sent."),
});
export type Command = z.infer<typeof command>;

/** Written by the etcd loop alone. */
export const etcdStatus = z.object({
  members: z.array(member).optional().describe("The members, as a healthy one of them last listed them."),
  observedAt: timestamp.optional().describe("When that list was asked for."),
  basis: z.string().optional().describe("A hash of the Machines' states then. Any change calls for a new list."),
  problem: explanation.optional().describe("Why the members could not be listed since."),
  waiting: explanation.optional().describe("What the next change of membership waits for."),
  joiner: joiner.optional().describe("The Machine whose host is prepared to join."),
  operation: operation.optional().describe("The one change of membership that is under way."),
  command: command.optional().describe("The one host command that is under way, recorded before it is sent."),
  mustRevoke: z
    .boolean()
    .optional()
    .describe("The Secret `kubeadm-certs` could not be deleted when its join ended, and every step tries again."),
  setback: z
    .object({
      count: count.describe(
        "How many commands failed since one last changed something. It picks the next host to ask.",
      ),
      at: timestamp.describe("When the last one did."),
      message: z.string().describe("How it failed."),
    })
    .optional()
    .describe("Host commands that failed."),
});
export type EtcdStatus = z.infer<typeof etcdStatus>;
