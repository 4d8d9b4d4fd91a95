import { type Cloud, keyOf } from "../cloud.ts";
import type { Identities } from "../identities.ts";
import type { Place } from "../instance.ts";
import { createPager, type Pager } from "../pages.ts";
import type { SimulatedAws } from "../types.ts";
import { type Image, seededImages } from "./images.ts";
import { createLifeCycle, type LifeCycle } from "./life-cycle.ts";
import { createLimits, type Limits } from "./limits.ts";
import { type Region, seedRegion } from "./region.ts";

/** EC2's state, which its operations and its controls share. */
export interface Ec2 extends Cloud, Pick<SimulatedAws, "emit">, Pick<Identities, "profileRole"> {
  regions: ReadonlyMap<string, Region>;
  regionOf(place: Place): Region;
  images: Map<string, Image>;
  life: LifeCycle;
  limits: Limits;
  pageOf: Pager;
}

export function createEc2(cloud: Cloud, emit: Ec2["emit"], profileRole: Ec2["profileRole"]): Ec2 {
  const regions = new Map<string, Region>();
  return {
    ...cloud,
    emit,
    profileRole,
    regions,
    regionOf(place) {
      const region = regions.get(keyOf(place)) ?? seedRegion(place);
      regions.set(keyOf(place), region);
      return region;
    },
    images: new Map(seededImages.map((image) => [image.id, image])),
    life: createLifeCycle(cloud, emit),
    limits: createLimits(cloud),
    pageOf: createPager(cloud, "ec2"),
  };
}
