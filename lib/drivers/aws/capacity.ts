import type { ResolvedClass } from "../../api/machine-class.ts";
import { GPU_RESOURCES, type Hardware, NODE_ARCHITECTURES } from "./hardware.ts";
import type { ImageFacts } from "./image.ts";
import type { AwsSpec } from "./spec.ts";

/** Bottlerocket's root volume is at most this small, and pods use its data volume. */
const BOTTLEROCKET = { rootGiB: 4, dataDevice: "/dev/xvdb" };

/** An instance type, and the image that it boots. */
export interface Host {
  type: Hardware;
  image: ImageFacts;
}

/** The size of the disk that holds pods' ephemeral storage. Unknown where it is a snapshot's. */
export function diskGiBOf({ volumes, instanceStore }: AwsSpec, { type, image }: Host): number | undefined {
  if (instanceStore && type.nvmeGB > 0) return Math.floor((type.nvmeGB * 1e9) / 2 ** 30);
  const { devices, rootDeviceName } = image;
  const hasDataVolume =
    devices.has(BOTTLEROCKET.dataDevice) && Number(devices.get(rootDeviceName)) <= BOTTLEROCKET.rootGiB;
  const device = hasDataVolume ? BOTTLEROCKET.dataDevice : rootDeviceName;
  const volume = volumes.find(({ deviceName = rootDeviceName }) => deviceName === device);
  return volume?.sizeGiB ?? (volume?.snapshot ? undefined : devices.get(device));
}

/** What a Node offers, whichever of the types it turns out to be. */
export function leastCapacity(spec: AwsSpec, hosts: Host[], region: string): ResolvedClass["capacity"] {
  const least = (amountOf: (host: Host) => number | undefined): number =>
    Math.min(...hosts.map((host) => amountOf(host) ?? 0));
  const common = (textOf: (host: Host) => string | undefined): string => {
    const [first = "", ...others] = new Set(hosts.map(textOf));
    return others.length === 0 ? first : "";
  };
  return {
    cpu: least(({ type }) => type.cpus),
    memoryMiB: least(({ type }) => type.memoryMiB),
    gpus: least(({ type }) => type.gpus),
    architecture: NODE_ARCHITECTURES[common(({ image }) => image.architecture)],
    gpuResource: GPU_RESOURCES[common(({ type }) => type.gpuMaker)],
    diskGiB: least((host) => diskGiBOf(spec, host)) || undefined,
    maxPods: least(({ type }) => type.pods) || undefined,
    labels: { "kubernetes.io/os": common(({ image }) => image.os), "topology.kubernetes.io/region": region },
  };
}
