import { digest } from "../../../lib/primitives/digest.ts";
import type { Architecture } from "./catalog.ts";

export interface Image {
  id: string;
  kubeletVersion?: string;
  architecture: Architecture;
  name?: string;
  /** GiB by device, the root's first. Default: `rootVolume` alone. */
  volumes?: Record<string, number>;
  /** The accelerators that it has drivers for. Default: all. */
  drivers?: ("NVIDIA" | "AMD" | "Neuron")[];
}

export const rootVolume = { device: "/dev/xvda", sizeGiB: 20 };

export const volumesOf = (image: Image | undefined): Record<string, number> =>
  image?.volumes ?? { [rootVolume.device]: rootVolume.sizeGiB };

export const images = {
  first: "ami-00000000000000001",
  second: "ami-00000000000000002",
  bad: "ami-00000000000000bad",
  arm64: "ami-00000000000000a64",
} as const;

/** The SSM parameter that names `images.first`, until it is moved. */
export const imageParameter = "/drover/sandbox/image";

export const seededImages: Image[] = [
  { id: images.first, kubeletVersion: "v1.34.1", architecture: "x86_64" },
  { id: images.second, kubeletVersion: "v1.34.1", architecture: "x86_64" },
  { id: images.bad, architecture: "x86_64" },
  { id: images.arm64, kubeletVersion: "v1.34.1", architecture: "arm64" },
];

/** Every earlier release exists too, for Kubernetes 1.30 to 1.39. */
export const LATEST = { al2023: "v20260101", bottlerocket: "1.52.0" };

const AL2023 =
  /^\/aws\/service\/eks\/optimized-ami\/(1\.3\d)\/amazon-linux-2023\/(x86_64|arm64)\/(standard|nvidia|neuron)\/(?:recommended|amazon-eks-node-al2023-\2-\3-\1-(v\d{8}))\/image_id$/;
const BOTTLEROCKET =
  /^\/aws\/service\/bottlerocket\/aws-k8s-(1\.3\d)(-nvidia)?\/(x86_64|arm64)\/(?:latest|(\d+\.\d+\.\d+))\/image_id$/;

const isOut = (release: string, latest: string): boolean => release.localeCompare(latest, "en", { numeric: true }) <= 0;

function imageNamed(name: string, minor: string, architecture: string | undefined): Image {
  const id = `ami-0${digest(name).slice(0, 16)}`;
  return { id, name, kubeletVersion: `v${minor}.1`, architecture: architecture === "arm64" ? "arm64" : "x86_64" };
}

function al2023In(parameter: string): Image | undefined {
  const [, minor, architecture, variant, release = LATEST.al2023] = AL2023.exec(parameter) ?? [];
  if (!minor || !isOut(release, LATEST.al2023) || (architecture === "arm64" && variant === "neuron")) return undefined;
  return {
    ...imageNamed(`amazon-eks-node-al2023-${architecture}-${variant}-${minor}-${release}`, minor, architecture),
    drivers: [variant === "nvidia" ? "NVIDIA" : variant === "neuron" ? "Neuron" : "AMD"],
  };
}

function bottlerocketIn(parameter: string): Image | undefined {
  const [, minor, nvidia = "", architecture, release = LATEST.bottlerocket] = BOTTLEROCKET.exec(parameter) ?? [];
  if (!minor || !isOut(release, LATEST.bottlerocket)) return undefined;
  return {
    ...imageNamed(`bottlerocket-aws-k8s-${minor}${nvidia}-${architecture}-v${release}`, minor, architecture),
    volumes: { [rootVolume.device]: nvidia ? 4 : 2, "/dev/xvdb": nvidia ? 18 : 20 },
    drivers: nvidia ? ["NVIDIA"] : ["AMD", "Neuron"],
  };
}

/** The image that one of AWS's public parameters names. */
export const publicImage = (parameter: string): Image | undefined => al2023In(parameter) ?? bottlerocketIn(parameter);
