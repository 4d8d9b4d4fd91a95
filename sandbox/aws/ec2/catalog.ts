export type Architecture = "x86_64" | "arm64";

export interface InstanceType {
  name: string;
  architecture: Architecture;
  cpuMaker: string;
  cpus: number;
  memoryMiB: number;
  gpus: number;
  gpuName?: string;
  /** Inferentia and Trainium chips. */
  accelerators: number;
  nvmeGB: number;
  /** On the default network card, and the addresses of each. */
  interfaces: number;
  addresses: number;
  /** Dollars an hour on demand. */
  price: number;
  /** Absent: a share of `price` that differs from pool to pool. */
  spotPrice?: number;
  /** What EKS's images leave for pods. What is absent is worked out as they would. */
  allocatable?: { millicores?: number; memoryMiB?: number; pods?: number };
}

export type Catalog = ReadonlyMap<string, InstanceType>;

const cpusOfSize = { large: 2, xlarge: 4, "2xlarge": 8, "4xlarge": 16, "8xlarge": 32, "12xlarge": 48, "16xlarge": 64 };

/** GiB per CPU, and the price of `large` by family. */
const families: [number, Record<string, number>][] = [
  [2, { c5: 0.085, c5a: 0.077, c6i: 0.085, c6a: 0.0765, c7i: 0.0893, c7a: 0.1026, c6g: 0.068, c7g: 0.0725 }],
  [4, { m5: 0.096, m5a: 0.086, m5d: 0.113, m6i: 0.096, m6id: 0.11865, m6a: 0.0864 }],
  [4, { m7i: 0.1008, m7a: 0.1159, m6g: 0.077, m7g: 0.0816 }],
  [8, { r5: 0.126, r5a: 0.113, r6i: 0.126, r6a: 0.1134, r7i: 0.1323, r6g: 0.1008, r7g: 0.1071 }],
];
const nvmeGBPerCpu: Record<string, number> = { m5d: 37.5, m6id: 59.375 };

/** CPUs and GiB. */
const burstableSizes = {
  micro: [2, 1],
  small: [2, 2],
  medium: [2, 4],
  large: [2, 8],
  xlarge: [4, 16],
  "2xlarge": [8, 32],
} as const;
const burstablePricesPerGiB = { t3: 0.0104, t3a: 0.0094, t4g: 0.0084 };

/** Network interfaces and the addresses of each. They go by size, as most families' do. */
const interfacesOf = (cpus: number): [number, number] =>
  cpus <= 2 ? [3, 10] : cpus <= 8 ? [4, 15] : cpus <= 48 ? [8, 30] : [15, 50];

function typeOf(name: string, cpus: number, gib: number, price: number, more?: Partial<InstanceType>): InstanceType {
  const isGraviton = /^\w\dg\./.test(name);
  const [interfaces, addresses] = interfacesOf(cpus);
  return {
    ...{ name, cpus, memoryMiB: gib * 1024, interfaces, addresses, gpus: 0, accelerators: 0 },
    price: Number(price.toFixed(6)),
    architecture: isGraviton ? "arm64" : "x86_64",
    cpuMaker: isGraviton ? "AWS" : /^(\w\dad?|g5|inf2)\./.test(name) ? "AMD" : "Intel",
    nvmeGB: Math.floor(cpus * (nvmeGBPerCpu[name.split(".")[0] ?? ""] ?? 0)),
    ...more,
  };
}

const withGpus = (gpus: number, gpuName: string, nvmeGB: number) => ({ gpus, gpuName, nvmeGB });

const all: InstanceType[] = [
  ...families.flatMap(([gibPerCpu, prices]) =>
    Object.entries(prices).flatMap(([family, price]) =>
      Object.entries(cpusOfSize).map(([size, cpus]) =>
        typeOf(`${family}.${size}`, cpus, cpus * gibPerCpu, (price * cpus) / 2),
      ),
    ),
  ),
  ...Object.entries(burstablePricesPerGiB).flatMap(([family, price]) =>
    Object.entries(burstableSizes).map(([size, [cpus, gib]]) => typeOf(`${family}.${size}`, cpus, gib, price * gib)),
  ),
  typeOf("g4dn.xlarge", 4, 16, 0.526, withGpus(1, "T4", 125)),
  typeOf("g4dn.2xlarge", 8, 32, 0.752, withGpus(1, "T4", 225)),
  typeOf("g4dn.12xlarge", 48, 192, 3.912, withGpus(4, "T4", 900)),
  typeOf("g4ad.xlarge", 4, 16, 0.379, withGpus(1, "Radeon Pro V520", 150)),
  typeOf("g5.xlarge", 4, 16, 1.006, withGpus(1, "A10G", 250)),
  typeOf("g5.2xlarge", 8, 32, 1.212, withGpus(1, "A10G", 450)),
  typeOf("g5.4xlarge", 16, 64, 1.624, withGpus(1, "A10G", 600)),
  typeOf("g5.8xlarge", 32, 128, 2.448, withGpus(1, "A10G", 900)),
  typeOf("g5.12xlarge", 48, 192, 5.672, withGpus(4, "A10G", 3800)),
  typeOf("g5g.2xlarge", 8, 16, 0.556, withGpus(1, "T4g", 0)),
  typeOf("inf2.xlarge", 4, 16, 0.7582, { accelerators: 1 }),
  typeOf("p4d.24xlarge", 96, 1152, 21.96, withGpus(8, "A100", 8000)),
].filter(({ name }) => name !== "c5.8xlarge" && name !== "c5.16xlarge");

/** The built-in catalogue, with prices near those of us-east-1. */
export const instanceTypes: Catalog = new Map(all.map((type) => [type.name, type]));

/** For an instance that another cloud made, whose type may be any. */
export const likenessOf = (name: string): InstanceType => instanceTypes.get(name) ?? typeOf(name, 2, 8, 0);

/** Not every type is sold in every zone: here, `p4d` is only in a region's first. */
export const isOffered = (type: string, zone: string): boolean => !type.startsWith("p4d.") || zone.endsWith("a");

export const gpuMakerOf = ({ gpuName = "" }: InstanceType): string => (/^radeon/i.test(gpuName) ? "AMD" : "NVIDIA");

/** A type as DescribeInstanceTypes gives it. */
export function descriptionOf(type: InstanceType) {
  const { name, gpus, gpuName, accelerators, nvmeGB, interfaces } = type;
  const cards = name.startsWith("p4d.") ? 4 : 1;
  const hasOwnVolumeLimit = /^[cmr](7[ai]|8)/.test(name);
  return {
    InstanceType: name,
    SupportedUsageClasses: ["on-demand", "spot"],
    SupportedVirtualizationTypes: ["hvm"],
    VCpuInfo: { DefaultVCpus: type.cpus },
    MemoryInfo: { SizeInMiB: type.memoryMiB },
    ProcessorInfo: { SupportedArchitectures: [type.architecture], Manufacturer: type.cpuMaker },
    GpuInfo: gpuName ? { Gpus: [{ Manufacturer: gpuMakerOf(type), Name: gpuName, Count: gpus }] } : undefined,
    NeuronInfo: accelerators > 0 ? { NeuronDevices: [{ Count: accelerators }] } : undefined,
    InstanceStorageInfo: nvmeGB > 0 ? { TotalSizeInGB: nvmeGB, NvmeSupport: "required" } : undefined,
    EbsInfo: hasOwnVolumeLimit
      ? { MaximumEbsAttachments: 32, AttachmentLimitType: "dedicated" }
      : { MaximumEbsAttachments: nvmeGB > 0 ? 26 : 27, AttachmentLimitType: "shared" },
    NetworkInfo: {
      MaximumNetworkInterfaces: interfaces * cards,
      Ipv4AddressesPerInterface: type.addresses,
      DefaultNetworkCardIndex: 0,
      NetworkCards: Array.from({ length: cards }, (_, NetworkCardIndex) => ({
        NetworkCardIndex,
        MaximumNetworkInterfaces: interfaces,
      })),
    },
  };
}
