import {
  CreateListenerCommand,
  DeleteListenerCommand,
  DescribeListenersCommand,
  type Listener,
  ModifyListenerCommand,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Session } from "../session.ts";
import type { Lane } from "./blueprint.ts";
import { callElb, elbPages } from "./calls.ts";
import { elbTagsOf, partTagsOf } from "./parts.ts";

export async function listenersOf(session: Session, LoadBalancerArn: string): Promise<Listener[]> {
  const pages = await elbPages(session, "DescribeListeners", (elb, Marker, options) =>
    elb.send(new DescribeListenersCommand({ LoadBalancerArn, Marker }), options),
  );
  return pages.flatMap((page) => page.Listeners ?? []);
}

export interface Wiring {
  service: string;
  balancerArn: string;
  targetGroupArn: string;
  lane: Lane;
}

/** A listener is changed in place, so that a certificate which AWS refuses leaves the old one serving. */
export async function putListener(session: Session, wiring: Wiring, listener: Listener | undefined): Promise<void> {
  const { port, protocol, tls } = wiring.lane;
  const settings = {
    DefaultActions: [{ Type: "forward" as const, TargetGroupArn: wiring.targetGroupArn }],
    ...(tls && { Certificates: [{ CertificateArn: tls.certificate }], SslPolicy: tls.policy }),
  };
  if (!listener) {
    const Tags = elbTagsOf(partTagsOf(session, wiring.service));
    const input = { LoadBalancerArn: wiring.balancerArn, Port: port, Protocol: protocol, Tags, ...settings };
    await callElb(session, "CreateListener", (elb, options) => elb.send(new CreateListenerCommand(input), options));
    return;
  }
  const isSecured =
    !tls || (listener.Certificates?.[0]?.CertificateArn === tls.certificate && listener.SslPolicy === tls.policy);
  const isWired = listener.DefaultActions?.[0]?.TargetGroupArn === wiring.targetGroupArn;
  if (listener.Protocol === protocol && isSecured && isWired) return;
  const Protocol = listener.Protocol === protocol ? undefined : protocol;
  const command = new ModifyListenerCommand({ ListenerArn: listener.ListenerArn, Protocol, ...settings });
  await callElb(session, "ModifyListener", (elb, options) => elb.send(command, options));
}

export async function deleteListener(session: Session, { ListenerArn }: Listener): Promise<void> {
  await callElb(session, "DeleteListener", (elb, options) =>
    elb.send(new DeleteListenerCommand({ ListenerArn }), options),
  );
}
