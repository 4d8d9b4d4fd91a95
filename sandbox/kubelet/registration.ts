import { LABEL } from "../../lib/api/names.ts";
import { iso } from "../../lib/primitives/clock.ts";
import { likenessOf } from "../aws/ec2/catalog.ts";
import type { Instance } from "../aws/instance.ts";
import { resourcesOf } from "./resources.ts";
import { type KubeletSettings, kubeletSettingsOf, type Taint } from "./user-data.ts";

const UNINITIALIZED = { key: "node.cloudprovider.kubernetes.io/uninitialized", value: "true", effect: "NoSchedule" };

/** What a kubelet knows of the instance that it runs on. */
export type NodeHost = Pick<
  Instance,
  | "providerID"
  | "kubeletVersion"
  | "type"
  | "region"
  | "zone"
  | "privateIp"
  | "privateDnsName"
  | "userData"
  | "hardware"
>;

export interface NodeCondition {
  type: string;
  status: string;
  reason: string;
  lastHeartbeatTime: string;
  lastTransitionTime: string;
}

export interface RegisteredNode {
  apiVersion: "v1";
  kind: "Node";
  metadata: { name: string; labels: Record<string, string> };
  spec: { providerID: string; taints?: Taint[] };
  status: {
    conditions: NodeCondition[];
    addresses: { type: string; address: string }[];
    capacity: Record<string, string>;
    allocatable: Record<string, string>;
    nodeInfo: { kubeletVersion: string; operatingSystem: string; architecture: string };
  };
}

/**
 * The Node that an instance registers at `now`, already Ready. There is none if its image never joins, or if its user
 * data asks for a label that a kubelet refuses to start with.
 */
export function nodeFor(host: NodeHost, now: number): RegisteredNode | undefined {
  if (host.kubeletVersion === undefined) return undefined;
  const settings = settingsOf(host.userData);
  const { labels, taints: asked, cloudProvider } = settings;
  if (!Object.keys(labels).every(kubeletMaySet)) return undefined;

  // Such a kubelet leaves its place and its addresses to a cloud controller, and keeps pods off until one has come.
  const isExternal = cloudProvider === "external";
  const taints = isExternal ? [...asked, UNINITIALIZED] : asked;
  const place = {
    "topology.kubernetes.io/region": host.region,
    [LABEL.zone]: host.zone,
    [LABEL.instanceType]: host.type,
  };
  const addresses = [
    { type: "InternalIP", address: host.privateIp },
    { type: "InternalDNS", address: host.privateDnsName },
  ];

  const hardware = host.hardware ?? { type: likenessOf(host.type) };
  const architecture = hardware.type.architecture === "arm64" ? "arm64" : "amd64";
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: {
      name: host.privateDnsName,
      labels: {
        ...labels,
        "kubernetes.io/hostname": host.privateDnsName,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": architecture,
        ...(!isExternal && place),
      },
    },
    spec: { providerID: host.providerID, ...(taints.length > 0 && { taints: structuredClone(taints) }) },
    status: {
      conditions: healthyConditions(now),
      addresses: [...(isExternal ? [] : addresses), { type: "Hostname", address: host.privateDnsName }],
      ...resourcesOf(hardware, settings),
      nodeInfo: { kubeletVersion: host.kubeletVersion, operatingSystem: "linux", architecture },
    },
  };
}

export function healthyConditions(now: number): NodeCondition[] {
  const times = timesAt(now);
  return [
    { type: "MemoryPressure", status: "False", reason: "KubeletHasSufficientMemory", ...times },
    { type: "DiskPressure", status: "False", reason: "KubeletHasNoDiskPressure", ...times },
    { type: "PIDPressure", status: "False", reason: "KubeletHasSufficientPID", ...times },
    { type: "Ready", status: "True", reason: "KubeletReady", ...times },
  ];
}

/** What the controller manager writes once a kubelet has fallen silent. */
export function silentConditions(now: number): NodeCondition[] {
  return healthyConditions(now).map((condition) => ({ ...condition, status: "Unknown", reason: "NodeStatusUnknown" }));
}

function timesAt(now: number): Pick<NodeCondition, "lastHeartbeatTime" | "lastTransitionTime"> {
  const time = iso(now).replace(/\.\d+Z$/, "Z");
  return { lastHeartbeatTime: time, lastTransitionTime: time };
}

// The instances of one launch share their user data, and parsing it costs more than all the rest.
let lastRead: { userData: string; settings: KubeletSettings } | undefined;

function settingsOf(userData: string): KubeletSettings {
  if (lastRead?.userData !== userData) lastRead = { userData, settings: kubeletSettingsOf(userData) };
  return lastRead.settings;
}

const RESERVED = /^([^/]+\.)?(kubernetes|k8s)\.io\//;
const OPEN_PREFIX = /^([^/]+\.)?(kubelet|node)\.kubernetes\.io\//;
const OPEN_KEY = /^((beta\.)?kubernetes\.io\/(hostname|os|arch|instance-type)|.*\.kubernetes\.io\/(zone|region))$/;

function kubeletMaySet(label: string): boolean {
  return !RESERVED.test(label) || OPEN_PREFIX.test(label) || OPEN_KEY.test(label);
}
