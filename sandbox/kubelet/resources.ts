import { gpuMakerOf } from "../aws/ec2/catalog.ts";
import { rootVolume } from "../aws/ec2/images.ts";
import type { Hardware } from "../aws/instance.ts";
import type { KubeletSettings } from "./user-data.ts";

const GIB = 2 ** 30;
const EVICTION_MIB = 100;
/** What EKS's images keep of each core, in millicores: of the first four, and of every further one. */
const KEPT = { first: [60, 10, 5, 5], further: 2.5 };

type Quantities = Record<string, string>;

function acceleratorsOf({ type, drivers }: Hardware): Quantities {
  const maker = gpuMakerOf(type);
  const works = (name: string): boolean => drivers?.some((driver) => driver === name) ?? true;
  return {
    ...(type.gpus > 0 && works(maker) && { [`${maker.toLowerCase()}.com/gpu`]: String(type.gpus) }),
    ...(type.accelerators > 0 && works("Neuron") && { "aws.amazon.com/neuron": String(type.accelerators) }),
  };
}

/** What a kubelet reports, as if every device plugin ran. Only EKS's images keep some for the system. */
export function resourcesOf(
  hardware: Hardware,
  { isEks, maxPods, stripesDisks }: KubeletSettings,
): { capacity: Quantities; allocatable: Quantities } {
  const { type, diskGiB = rootVolume.sizeGiB, isSmall } = hardware;
  const listed = isEks && maxPods === undefined ? type.allocatable : undefined;
  const pods = maxPods ?? listed?.pods ?? (isEks ? type.interfaces * (type.addresses - 1) + 2 : 110);
  const memoryMiB = Math.floor(((type.memoryMiB - (type.architecture === "arm64" ? 64 : 0)) * 925) / 1000);
  const keptMiB = EVICTION_MIB + (isEks ? 255 + 11 * pods : 0);
  const cores = Array.from({ length: isEks ? type.cpus : 0 }, (_, core) => KEPT.first[core] ?? KEPT.further);
  const millicores = listed?.millicores ?? Math.floor(cores.reduce((left, kept) => left - kept, type.cpus * 1000));
  const disk = stripesDisks && type.nvmeGB > 0 ? type.nvmeGB * 1e9 : diskGiB * GIB;

  const asMemory = (mib: number): string => `${Math.max(0, Math.floor(mib * 1024 * (isSmall ? 0.92 : 1)))}Ki`;
  const whole = { pods: String(pods), ...acceleratorsOf(hardware) };
  return {
    capacity: { cpu: String(type.cpus), memory: asMemory(memoryMiB), "ephemeral-storage": String(disk), ...whole },
    allocatable: {
      cpu: millicores % 1000 === 0 ? String(millicores / 1000) : `${millicores}m`,
      memory: asMemory(listed?.memoryMiB ?? memoryMiB - keptMiB),
      "ephemeral-storage": String(Math.floor(disk * 0.9) - (isEks ? GIB : 0)),
      ...whole,
    },
  };
}
