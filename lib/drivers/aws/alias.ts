import { invalid } from "./errors.ts";
import { type Hardware, NODE_ARCHITECTURES } from "./hardware.ts";

export const ALIAS = /^alias:(?:(al2023)@(latest|v\d{8})|(bottlerocket)@(latest|v?\d{1,3}\.\d{1,3}\.\d{1,3}))$/;

export interface Alias {
  system: "AL2023" | "Bottlerocket";
  /** `latest`, or a release as its maker names it. */
  release: string;
}

export function aliasOf(image: string): Alias | undefined {
  const [, al2023, dated = "", bottlerocket, numbered = ""] = ALIAS.exec(image) ?? [];
  if (al2023) return { system: "AL2023", release: dated };
  return bottlerocket ? { system: "Bottlerocket", release: numbered.replace(/^v/, "") } : undefined;
}

/** Which of an alias's images a type boots, such as `arm64/nvidia`. Nothing where there is none for it. */
export function variantOf({ system }: Alias, type: Hardware): string | undefined {
  const architecture = type.architectures.find((each) => each in NODE_ARCHITECTURES);
  // AL2023 needs the second Graviton or a later one.
  if (!architecture || (system === "AL2023" && type.family === "a1")) return undefined;
  if (type.gpus > 0 && type.gpuMaker === "NVIDIA") return `${architecture}/nvidia`;
  // Bottlerocket's standard image has the Neuron driver.
  return `${architecture}/${type.neurons > 0 && system === "AL2023" ? "neuron" : "standard"}`;
}

/** `1.34`, of `v1.34.1-eks-0123456`. */
export function minorOf(kubernetesVersion: string | undefined): string {
  const minor = /^v?(\d+\.\d+)\b/.exec(kubernetesVersion ?? "")?.[1];
  if (!minor) throw invalid("image", "an alias needs the cluster's Kubernetes version, which is not known");
  return minor;
}

/** The public parameter in which AWS publishes the image. */
export function parameterOf({ system, release }: Alias, variant: string, minor: string): string {
  const [architecture, drivers] = variant.split("/");
  if (system === "Bottlerocket") {
    const flavour = drivers === "nvidia" ? "-nvidia" : "";
    return `/aws/service/bottlerocket/aws-k8s-${minor}${flavour}/${architecture}/${release}/image_id`;
  }
  const name =
    release === "latest" ? "recommended" : `amazon-eks-node-al2023-${architecture}-${drivers}-${minor}-${release}`;
  return `/aws/service/eks/optimized-ami/${minor}/amazon-linux-2023/${variant}/${name}/image_id`;
}
