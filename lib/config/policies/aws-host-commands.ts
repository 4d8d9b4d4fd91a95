import { arnOf, type Member } from "../installation.ts";
import { allow, type Condition, type Statement } from "./statement.ts";

/** What running programs on hosts needs. `owned` gives the condition that a resource is the session's cluster's. */
export function hostCommandStatements(member: Member, owned: (prefix: string) => Condition): Statement[] {
  return [
    allow("ssm:SendCommand", arnOf(member, "ec2", "instance/*"), owned("ssm:resourceTag")),
    allow("ssm:SendCommand", arnOf({ region: member.region, account: "" }, "ssm", "document/AWS-RunShellScript")),
    // A class may name any document, its own account's or a shared one: none can do more than a script can.
    allow("ssm:SendCommand", arnOf({ region: member.region, account: "*" }, "ssm", "document/*")),
    // These have no resource-level permissions.
    allow(["ssm:GetCommandInvocation", "ssm:ListCommandInvocations"], "*", {
      StringEquals: { "aws:RequestedRegion": member.region },
    }),
  ];
}
