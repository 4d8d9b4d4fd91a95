import { ownerTags, POOL_TAG } from "../../../../examples/warm-pool/instances.ts";
import type { Instance, Place, SimulatedAws } from "../../../aws/types.ts";

export const WARM_POOL = "warm-pool";

/** What a person does before Drover comes: launches instances with the pool's tags, and stops them. */
export function stockPool(
  { ec2 }: SimulatedAws,
  { account, region, name, installation }: Place & { name: string; installation: string },
  pool: string,
  count: number,
): Instance[] {
  const tags = { ...ownerTags(installation, WARM_POOL, name), [POOL_TAG]: pool };
  return Array.from({ length: count }, () => {
    const instance = ec2.launch({ account, region }, { tags });
    ec2.stop(instance.id);
    return instance;
  });
}
