import * as z from "zod";
import type { VolumeSpec } from "../contract.ts";

const CSI_DRIVERS = ["ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com"];

const csi = z.object({ driver: z.enum(CSI_DRIVERS), volumeHandle: z.string() });
const inTree = z.object({ volumeID: z.string() });

/** The EBS volumes among these. An in-tree id may be written `aws://<zone>/<id>`. */
export function ebsVolumeIds(volumes: VolumeSpec[]): string[] {
  const ids = volumes.flatMap((volume) => {
    const handle =
      csi.safeParse(volume.csi).data?.volumeHandle ?? inTree.safeParse(volume.awsElasticBlockStore).data?.volumeID;
    return handle ? [handle.slice(handle.lastIndexOf("/") + 1)] : [];
  });
  return [...new Set(ids)];
}
