import { ipv4NetworkOf, isCidr } from "../../../api/cidr.ts";
import type { BalancerReply, BalancerRequest } from "../../cloud.ts";
import { DriverError } from "../../contract.ts";
import type { Tags } from "../tags.ts";
import { badAnnotation, readSettings, type Settings, unsupported } from "./annotations.ts";

const MAX_LISTENERS = 50;
const TLS_POLICY = "ELBSecurityPolicy-TLS13-1-2-2021-06";

type Protocol = "TCP" | "UDP" | "TCP_UDP" | "TLS";

export interface Lane {
  port: number;
  protocol: Protocol;
  nodePort: number;
  targetProtocol: Protocol;
  tls?: { certificate: string; policy: string };
}

export interface HealthCheck {
  HealthCheckProtocol: "TCP" | "HTTP" | "HTTPS";
  HealthCheckPort: string;
  HealthCheckPath?: string;
  HealthCheckIntervalSeconds: number;
  HealthCheckTimeoutSeconds: number;
  HealthyThresholdCount: number;
  UnhealthyThresholdCount: number;
}

/** The Network Load Balancer that a Service describes. */
export interface Blueprint {
  scheme: "internal" | "internet-facing";
  /** Ids or Name tags. Empty: discover them. */
  subnets: string[];
  allocations: string[];
  /** One listener and one target group each. */
  lanes: Lane[];
  sourceRanges: string[];
  healthCheck: HealthCheck;
  attributes: Record<string, string>;
  groupAttributes: Record<string, string>;
  tags: Tags;
  warnings: BalancerReply["warnings"];
}

const refuse = (message: string): DriverError => new DriverError("InvalidArgument", message);

function lanesOf({ ports }: BalancerRequest, settings: Settings): Lane[] {
  const [certificate] = settings["ssl-cert"] ?? [];
  const secured = settings["ssl-ports"] ?? ["*"];
  const unknown = secured.find(
    (each) => each !== "*" && !ports.some(({ name, port }) => [name, `${port}`].includes(each)),
  );
  if (certificate && unknown) throw badAnnotation("ssl-ports", `the Service has no port ${JSON.stringify(unknown)}`);
  const speaksTls = ["ssl", "tls", "https"].includes(settings["backend-protocol"] ?? "");

  const lanes = new Map<number, Lane>();
  for (const { name, port, protocol, nodePort } of ports) {
    if (protocol !== "TCP" && protocol !== "UDP") throw refuse(`port ${port}: an NLB does not carry ${protocol}`);
    if (!nodePort) throw refuse(`port ${port} has no nodePort; leave allocateLoadBalancerNodePorts true`);
    const lane: Lane = { port, protocol, nodePort, targetProtocol: protocol };
    if (certificate && protocol === "TCP" && secured.some((each) => ["*", name, `${port}`].includes(each))) {
      const tls = { certificate, policy: settings["ssl-negotiation-policy"] ?? TLS_POLICY };
      Object.assign(lane, { protocol: "TLS", targetProtocol: speaksTls ? "TLS" : "TCP", tls });
    }
    const twin = lanes.get(port);
    if (twin && (twin.nodePort !== nodePort || twin.tls || lane.tls)) {
      throw refuse(`port ${port} is both TCP and UDP, which needs one nodePort for the two, and no TLS`);
    }
    lanes.set(port, twin ? { ...lane, protocol: "TCP_UDP", targetProtocol: "TCP_UDP" } : lane);
  }
  if (lanes.size > MAX_LISTENERS) throw refuse(`has ${lanes.size} ports, past an NLB's limit of ${MAX_LISTENERS}`);
  return [...lanes.values()];
}

function healthCheckOf({ healthCheckNodePort }: BalancerRequest, settings: Settings, lanes: Lane[]): HealthCheck {
  // An NLB cannot probe over UDP, and nothing answers TCP on a UDP node port. kube-proxy's own port stands in.
  const kubeProxyPort = healthCheckNodePort ?? (lanes.some(({ protocol }) => protocol === "UDP") ? 10_256 : undefined);
  const named = { tcp: "TCP", http: "HTTP", https: "HTTPS" } as const;
  const protocol = named[settings["healthcheck-protocol"] ?? (kubeProxyPort ? "http" : "tcp")];
  const interval = settings["healthcheck-interval"] ?? 10;
  const timeout = settings["healthcheck-timeout"] ?? Math.min(6, interval - 1);
  if (timeout > interval) throw badAnnotation("healthcheck-timeout", `is longer than the interval of ${interval} s`);
  const path = settings["healthcheck-path"] ?? (kubeProxyPort ? "/healthz" : "/");
  return {
    HealthCheckProtocol: protocol,
    HealthCheckPort: String(settings["healthcheck-port"] ?? kubeProxyPort ?? "traffic-port"),
    ...(protocol !== "TCP" && { HealthCheckPath: path }),
    HealthCheckIntervalSeconds: interval,
    HealthCheckTimeoutSeconds: timeout,
    HealthyThresholdCount: settings["healthcheck-healthy-threshold"] ?? 2,
    UnhealthyThresholdCount: settings["healthcheck-unhealthy-threshold"] ?? 2,
  };
}

function attributesOf(settings: Settings): Record<string, string> {
  const [bucket, prefix] = [settings["access-log-s3-bucket-name"], settings["access-log-s3-bucket-prefix"] ?? ""];
  const isLogged = settings["access-log-enabled"] ?? false;
  if (isLogged && !bucket) throw badAnnotation("access-log-enabled", "needs access-log-s3-bucket-name");
  return {
    "load_balancing.cross_zone.enabled": String(settings["cross-zone-load-balancing-enabled"] ?? false),
    "access_logs.s3.enabled": String(isLogged),
    ...(isLogged && bucket && { "access_logs.s3.bucket": bucket, "access_logs.s3.prefix": prefix }),
    ...settings.attributes,
  };
}

/** Throws `InvalidArgument`, before anything is changed, for a Service that an NLB cannot serve. */
export function blueprintOf(request: BalancerRequest): Blueprint {
  const { settings, warnings } = readSettings(request.annotations);
  if ((settings["ssl-cert"]?.length ?? 0) > 1) warnings.push(unsupported("ssl-cert", "only the first is used"));
  const scheme = settings.scheme ?? (settings.internal ? "internal" : "internet-facing");
  if (settings.internal && scheme !== "internal") throw badAnnotation("scheme", "contradicts the annotation internal");

  const invalid = request.sourceRanges.find((range) => !isCidr(range));
  if (invalid !== undefined) throw refuse(`the source range ${JSON.stringify(invalid.slice(0, 100))} is not a CIDR`);
  const ipv4 = request.sourceRanges.flatMap((range) => ipv4NetworkOf(range) ?? []);
  if (ipv4.length < request.sourceRanges.length) {
    warnings.push({
      reason: "UnsupportedSourceRange",
      message: "the load balancer is IPv4, so IPv6 ranges admit no one",
    });
  }

  const lanes = lanesOf(request, settings);
  return {
    scheme,
    subnets: settings.subnets ?? [],
    allocations: settings["eip-allocations"] ?? [],
    lanes,
    sourceRanges: request.sourceRanges.length > 0 ? [...new Set(ipv4)] : ["0.0.0.0/0"],
    healthCheck: healthCheckOf(request, settings, lanes),
    attributes: attributesOf(settings),
    groupAttributes: {
      "proxy_protocol_v2.enabled": String(settings["proxy-protocol"] !== undefined),
      ...settings["target-group-attributes"],
    },
    tags: settings["additional-resource-tags"] ?? {},
    warnings,
  };
}
