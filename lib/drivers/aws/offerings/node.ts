import { INSTANCE_LABEL, type InstanceType, type Resources } from "../../../api/offerings.ts";
import type { OfferingsRequest } from "../../contract.ts";
import { diskGiBOf, type Host } from "../capacity.ts";
import { GPU_RESOURCES, NODE_ARCHITECTURES } from "../hardware.ts";
import type { AwsSpec } from "../spec.ts";

const MIB = 2 ** 20;
const GIB = 2 ** 30;
/** The share of its memory that an instance's hypervisor and kernel may take. Most take less. */
const MEMORY_OVERHEAD = 0.075;
const GRAVITON_OVERHEAD_MIB = 64;
const EVICTION_MIB = 100;
const KUBELET_PODS = 110;
/** For a disk that has the size of its snapshot: that of EKS's images. */
const UNKNOWN_DISK_GIB = 20;

type Request = OfferingsRequest<AwsSpec>;

const asLabel = (text: string | undefined): string | undefined =>
  text
    ?.toLowerCase()
    .match(/[a-z0-9]+/g)
    ?.join("-");

function labelsOf({ type, image }: Host, region: string): Record<string, string> {
  const [, category, generation] = /^([a-z]+)(?:-\d+tb)?(\d+)?/.exec(type.family) ?? [];
  const labels = {
    "kubernetes.io/arch": NODE_ARCHITECTURES[image.architecture],
    "kubernetes.io/os": image.os,
    "topology.kubernetes.io/region": region,
    "node.kubernetes.io/instance-type": type.name,
    [INSTANCE_LABEL.family]: type.family,
    [INSTANCE_LABEL.category]: category,
    [INSTANCE_LABEL.generation]: generation,
    [INSTANCE_LABEL.size]: type.name.slice(type.family.length + 1),
    [INSTANCE_LABEL.cpu]: type.cpus,
    [INSTANCE_LABEL.memory]: type.memoryMiB,
    [INSTANCE_LABEL.cpuMaker]: asLabel(type.cpuMaker),
    [INSTANCE_LABEL.gpuCount]: type.gpus,
    [INSTANCE_LABEL.gpuName]: type.gpus && asLabel(type.gpuName),
    [INSTANCE_LABEL.localNvme]: type.nvmeGB,
  };
  return Object.fromEntries(Object.entries(labels).flatMap(([key, value]) => (value ? [[key, String(value)]] : [])));
}

/** 6% of the first core, 1% of the second, 0.5% of the next two, and 0.25% of the rest. */
function reservedMillicores(cpus: number): number {
  const cores = (from: number, to: number): number => Math.max(0, Math.min(cpus, to) - from);
  return Math.ceil(60 * cores(0, 1) + 10 * cores(1, 2) + 5 * cores(2, 4) + 2.5 * cores(4, cpus));
}

function resourcesOf(
  { spec, bootstrapType, maxPods }: Request,
  host: Host,
): Pick<InstanceType, "capacity" | "allocatable"> {
  const { type, image } = host;
  // Only kubeadm is known to leave the kubelet's defaults alone. Any other bootstrap may be EKS's.
  const isPlain = bootstrapType === "Kubeadm";
  const isEks = bootstrapType === "AL2023" || bootstrapType === "Bottlerocket";
  const byAddresses = type.pods ?? KUBELET_PODS;
  const pods = maxPods ?? (isPlain ? KUBELET_PODS : isEks ? byAddresses : Math.min(byAddresses, KUBELET_PODS));
  const usableMiB = type.memoryMiB - (image.architecture === "arm64" ? GRAVITON_OVERHEAD_MIB : 0);
  const memory = (usableMiB - Math.ceil(usableMiB * MEMORY_OVERHEAD)) * MIB;
  const disk = (diskGiBOf(spec, host) ?? UNKNOWN_DISK_GIB) * GIB;
  const gpuResource = GPU_RESOURCES[type.gpuMaker ?? ""];
  const whole: Resources = {
    pods,
    ...(gpuResource && type.gpus > 0 && { [gpuResource]: type.gpus }),
    ...(type.neurons > 0 && { "aws.amazon.com/neuron": type.neurons }),
  };
  return {
    capacity: { cpu: type.cpus * 1000, memory, "ephemeral-storage": disk, ...whole },
    allocatable: {
      cpu: type.cpus * 1000 - (isPlain ? 0 : reservedMillicores(type.cpus)),
      memory: Math.max(0, memory - ((isPlain ? 0 : 255 + 11 * pods) + EVICTION_MIB) * MIB),
      "ephemeral-storage": Math.max(0, Math.floor(disk * 0.9) - (isPlain ? 0 : GIB)),
      ...whole,
    },
  };
}

/** The EBS CSI driver keeps back the attachments that the instance was launched with. */
function volumeLimitsOf({ volumes }: AwsSpec, { type, image }: Host): InstanceType["volumeLimits"] {
  const ofImage = [...image.devices].flatMap(([name, sizeGiB]) => (sizeGiB === undefined ? [] : name));
  const own = new Set([image.rootDeviceName, ...ofImage, ...volumes.flatMap(({ deviceName }) => deviceName ?? [])]);
  return type.ebsVolumes ? { "ebs.csi.aws.com": Math.max(0, type.ebsVolumes - own.size) } : undefined;
}

/** The Node that such a host is expected to register. */
export function expectedNode(request: Request, host: Host, region: string): Omit<InstanceType, "offerings"> {
  return {
    name: host.type.name,
    labels: labelsOf(host, region),
    ...resourcesOf(request, host),
    volumeLimits: volumeLimitsOf(request.spec, host),
  };
}
