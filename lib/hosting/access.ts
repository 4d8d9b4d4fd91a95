import { DescribeClusterCommand, EKSClient } from "@aws-sdk/client-eks";
import type { Cluster } from "../api/cluster.ts";
import { AccessError, type ClusterAccess, type Host } from "../runtime/host.ts";
import { createCache } from "./cache.ts";
import { obtain } from "./calls.ts";
import { eksToken } from "./eks-token.ts";
import type { StaticConnection } from "./kubeconfig.ts";
import type { Platform } from "./platform.ts";
import type { Secrets } from "./secrets.ts";
import type { Identity, Sessions } from "./sessions.ts";

const DESCRIPTION_CACHE_MS = 15 * 60_000;
const TOKEN_REUSE_MS = 10 * 60_000;

type Target = StaticConnection & { serviceCIDR?: string };

let kubeconfigReader: Promise<typeof import("./kubeconfig.ts")> | undefined;

/** Only a kubeconfig secret needs this code. Loading takes real time, so a virtual clock's owner awaits it first. */
export function loadKubeconfigReader(): Promise<typeof import("./kubeconfig.ts")> {
  kubeconfigReader ??= import("./kubeconfig.ts");
  return kubeconfigReader;
}

const identityOf = (cluster: Cluster): Identity => ({ roleArn: cluster.access.roleArn, cluster: cluster.name });
/** Whatever is cached for an entry is not used for its next version. */
const keyOf = ({ name, region, access }: Cluster): string => JSON.stringify([name, region, access]);

export function createAccess(
  platform: Platform,
  sessions: Sessions,
  secrets: Secrets,
): Pick<Host, "connect" | "disconnect"> {
  const descriptions = createCache<Target>(platform.clock, DESCRIPTION_CACHE_MS);
  const tokens = createCache<string>(platform.clock, TOKEN_REUSE_MS);
  const open = new Map<string, { key: string; source: string; access: ClusterAccess }>();

  async function describe(cluster: Cluster, name: string): Promise<Target> {
    const eks = sessions.client(EKSClient, identityOf(cluster), cluster.region);
    const { cluster: found } = await obtain(platform, `describe the EKS cluster ${name} in ${cluster.region}`, () =>
      eks.send(new DescribeClusterCommand({ name })),
    );
    if (!found?.endpoint) throw new AccessError(`the EKS cluster ${name} has no endpoint: it is ${found?.status}`);
    if (found.accessConfig?.authenticationMode === "CONFIG_MAP") {
      throw new AccessError(`the EKS cluster ${name} ignores access entries: set its mode to API_AND_CONFIG_MAP`);
    }
    const ca = found.certificateAuthority?.data;
    return {
      server: found.endpoint,
      ca: ca && Buffer.from(ca, "base64").toString(),
      serviceCIDR: found.kubernetesNetworkConfig?.serviceIpv4Cidr ?? found.kubernetesNetworkConfig?.serviceIpv6Cidr,
    };
  }

  function tokenSource(cluster: Cluster, bearer: string | undefined): (() => Promise<string>) | undefined {
    const eksName = cluster.access.eks?.name;
    if (!eksName) return bearer === undefined ? undefined : async () => bearer;
    const key = keyOf(cluster);
    return () =>
      tokens.get(key, async () => {
        const credentials = await sessions.credentials(identityOf(cluster));
        return eksToken({ eksName, region: cluster.region, credentials, now: platform.clock.now() });
      });
  }

  /** Keeps the transport, and so its connections, for as long as the entry and what it was made from stay the same. */
  function accessTo(cluster: Cluster, source: string, read: () => Target): ClusterAccess {
    const key = keyOf(cluster);
    const known = open.get(cluster.name);
    if (known?.key === key && known.source === source) return known.access;

    const { bearer, serviceCIDR, ...connection } = read();
    const { endpoint, tlsServerName, proxyUrl } = cluster.access;
    const transport = platform.kubeTransport({
      ...connection,
      server: endpoint ?? connection.server,
      tlsServerName: tlsServerName ?? connection.tlsServerName,
      proxyUrl: proxyUrl ?? connection.proxyUrl,
      token: tokenSource(cluster, bearer),
    });
    const access = { transport, endpoint: connection.server, ca: connection.ca, serviceCIDR };
    known?.access.transport.close();
    open.set(cluster.name, { key, source, access });
    return access;
  }

  return {
    async connect(cluster) {
      const { eks, kubeconfigSecret, roleArn } = cluster.access;
      if (eks) {
        const target = await descriptions.get(keyOf(cluster), () => describe(cluster, eks.name));
        return accessTo(cluster, JSON.stringify(target), () => target);
      }
      if (!kubeconfigSecret) throw new AccessError(`${cluster.name} has neither access.eks nor a kubeconfig secret`);
      const [text, { readKubeconfig }] = await Promise.all([
        secrets.read(cluster, roleArn, kubeconfigSecret),
        loadKubeconfigReader(),
      ]);
      try {
        return accessTo(cluster, text, () => readKubeconfig(text, kubeconfigSecret));
      } catch (error) {
        // The corrected secret must not wait behind the bad one.
        secrets.forget(cluster, roleArn, kubeconfigSecret);
        throw error;
      }
    },
    disconnect(cluster) {
      const { kubeconfigSecret, roleArn } = cluster.access;
      if (kubeconfigSecret) secrets.forget(cluster, roleArn, kubeconfigSecret);
      descriptions.forget(keyOf(cluster));
      tokens.forget(keyOf(cluster));
      sessions.forget(identityOf(cluster));
    },
  };
}
