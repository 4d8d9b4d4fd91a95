import { isDeepStrictEqual } from "node:util";
import { keyOf, type Operations, operation } from "../cloud.ts";
import { awsError } from "../errors.ts";
import type { Instance } from "../instance.ts";
import type { Ec2 } from "./ec2.ts";
import {
  type FleetRequest,
  fleetRequest,
  metadataTagRefusal,
  type Override,
  placePool,
  type Refusal,
} from "./fleet-request.ts";
import { hardwareOf } from "./hardware.ts";
import { decodeUserData, findTemplate } from "./launch-templates.ts";
import { isGone } from "./life-cycle.ts";
import { spotPriceOf } from "./prices.ts";
import type { LaunchTemplate, Region } from "./region.ts";
import { reservationFor } from "./reservations.ts";
import { checkTags, tagsFor } from "./tags.ts";

interface Pool {
  template: LaunchTemplate;
  override: Override;
  userData: string;
  /** In the round that a fleet makes first, if it is asked to use reservations. */
  isReservedOnly?: boolean;
}

interface Attempt {
  pool: Pool;
  instances: Instance[];
  refusal?: Refusal;
}

interface Fleet {
  id: string;
  request: FleetRequest;
  attempts: Attempt[];
}

const accountLimit = /^(Max\w+CountExceeded|VcpuLimitExceeded|AuthFailure\..+)$/;

const isSpot = (request: FleetRequest): boolean =>
  request.TargetCapacitySpecification.DefaultTargetCapacityType === "spot";

const zoneOf = (region: Region, { SubnetId }: Override): string | undefined =>
  region.subnets.find(({ id }) => id === SubnetId)?.zone;

function spotPrice(ec2: Ec2, region: Region, override: Override): number {
  const type = ec2.catalog.get(override.InstanceType);
  return type ? spotPriceOf(region, type, zoneOf(region, override)) : 0;
}

/** EC2 does not spread a fleet: it empties the best pool before it tries the next. */
function rankOf(ec2: Ec2, region: Region, request: FleetRequest, { override }: Pool): number {
  if (isSpot(request)) return spotPrice(ec2, region, override);
  const isPrioritized = request.OnDemandOptions?.AllocationStrategy === "prioritized";
  return isPrioritized ? (override.Priority ?? Number.MAX_VALUE) : (ec2.catalog.get(override.InstanceType)?.price ?? 0);
}

function replyOf({ id, request, attempts }: Fleet): object {
  const about = ({ template, override }: Pool) => ({
    Lifecycle: request.TargetCapacitySpecification.DefaultTargetCapacityType,
    LaunchTemplateAndOverrides: {
      LaunchTemplateSpecification: { LaunchTemplateId: template.id, Version: "1" },
      Overrides: { ...override },
    },
  });
  return {
    FleetId: id,
    Errors: attempts.flatMap(({ pool, refusal }) => (refusal ? { ...about(pool), ...refusal } : [])),
    Instances: attempts
      .filter(({ instances }) => instances.length > 0)
      .map(({ pool, instances }) => ({
        ...about(pool),
        InstanceType: pool.override.InstanceType,
        InstanceIds: instances.map((instance) => instance.id),
      })),
  };
}

export function fleetOperations(ec2: Ec2): Operations {
  const { clock, behaviour, life, limits } = ec2;
  const random = ec2.random("fleets");
  const byToken = new Map<string, Fleet>();

  function poolsOf(region: Region, request: FleetRequest): Pool[] {
    const isFound = ({ visibleAt }: LaunchTemplate): boolean =>
      visibleAt <= clock.now() || !random.chance(behaviour.missNewTemplate);
    const pools = request.LaunchTemplateConfigs.flatMap(({ LaunchTemplateSpecification: reference, Overrides }) => {
      const template = findTemplate(region, reference, isFound);
      if (!reference.Version) throw awsError("MissingParameter", "A launch template's version must be given");
      if (!["1", "$Latest", "$Default"].includes(reference.Version)) {
        throw awsError("InvalidLaunchTemplateId.VersionNotFound", `There is no version ${reference.Version}`);
      }
      const ofFleet = reference.LaunchTemplateSpecificationUserData;
      if (ofFleet !== undefined && !behaviour.knowsFleetUserData && behaviour.refusesUnknownParameters) {
        throw awsError("UnknownParameter", "The parameter LaunchTemplateSpecificationUserData is not recognized");
      }
      const userData = decodeUserData((behaviour.knowsFleetUserData ? ofFleet : undefined) ?? template.data.UserData);
      return Overrides.map((override) => ({ template, override, userData }));
    });
    const keys = pools.map(
      ({ override }) => `${override.InstanceType} ${zoneOf(region, override) ?? override.SubnetId}`,
    );
    if (new Set(keys).size < pools.length) {
      throw awsError("InvalidFleetConfig", "The fleet configuration contains duplicate instance pools.");
    }
    pools.sort((a, b) => rankOf(ec2, region, request, a) - rankOf(ec2, region, request, b));
    if (!request.OnDemandOptions?.CapacityReservationOptions) return pools;
    const reserved = pools.filter(({ template, override }) =>
      reservationFor(region, template.data, override.InstanceType, zoneOf(region, override)),
    );
    return [...reserved.map((pool) => ({ ...pool, isReservedOnly: true })), ...pools];
  }

  function fill(region: Region, { id, request }: Fleet, pool: Pool, wanted: number): Attempt {
    const { template, override, userData } = pool;
    const image = override.ImageId ?? template.data.ImageId ?? "";
    const settings = { ...template.data, ImageId: image };
    const subnet = placePool(ec2, region, settings, override);
    const instances: Instance[] = [];
    if ("ErrorCode" in subnet) return { pool, instances, refusal: subnet };
    if (isSpot(request) && Number(override.MaxPrice ?? Infinity) < spotPrice(ec2, region, override)) {
      const ErrorMessage = `Your price of ${override.MaxPrice} is lower than the spot price.`;
      return { pool, instances, refusal: { ErrorCode: "SpotMaxPriceTooLow", ErrorMessage } };
    }

    const capacityType = isSpot(request) ? "Spot" : "OnDemand";
    const type = override.InstanceType;
    const tags = {
      ...tagsFor("instance", template.data.TagSpecifications),
      ...tagsFor("instance", request.TagSpecifications),
      "aws:ec2:fleet-id": id,
      "aws:ec2launchtemplate:id": template.id,
      "aws:ec2launchtemplate:version": "1",
    };
    const refusal = metadataTagRefusal(ec2, settings, Object.keys(tags));
    if (refusal) return { pool, instances, refusal };
    const origin = { fleetId: id, clientToken: request.ClientToken };
    const blueprint = {
      ...origin,
      image,
      kubeletVersion: ec2.images.get(image)?.kubeletVersion,
      type,
      hardware: hardwareOf(ec2, type, image, settings),
      tags,
      userData,
      settings,
    };
    while (instances.length < wanted) {
      const reservation = isSpot(request) ? undefined : reservationFor(region, settings, type, subnet.zone)?.id;
      if (!reservation && pool.isReservedOnly) break;
      const isAimed = settings.CapacityReservationSpecification?.CapacityReservationTarget?.CapacityReservationId;
      const unreserved = () =>
        isAimed ? "ReservationCapacityExceeded" : limits.draw(region, subnet.zone, type, capacityType);
      const ErrorCode =
        limits.lackOfRoom(region, subnet, type, capacityType) ?? (reservation ? undefined : unreserved());
      if (ErrorCode) {
        const ErrorMessage = `EC2 cannot launch more ${capacityType} ${type} instances in ${subnet.zone} now.`;
        return { pool, instances, refusal: { ErrorCode, ErrorMessage } };
      }
      instances.push(life.launch(region, subnet, { ...blueprint, capacityType, reservation }));
    }
    return { pool, instances };
  }

  function replay(fleet: Fleet, request: FleetRequest): object {
    if (!isDeepStrictEqual(fleet.request, request)) {
      throw awsError("IdempotentParameterMismatch", "The client token was used before, with other parameters.");
    }
    if (behaviour.replayFailsAfterTermination && fleet.attempts.some(({ instances }) => instances.some(isGone))) {
      throw awsError("IdempotentInstanceTerminated", "The client token belongs to an instance that is terminated.");
    }
    return behaviour.replayListsInstances ? replyOf(fleet) : { FleetId: fleet.id };
  }

  return {
    CreateFleet: operation(fleetRequest, (parsed, caller) => {
      // On the wire, a parameter that is undefined is one that is absent.
      const request: FleetRequest = JSON.parse(JSON.stringify(parsed));
      if (!/^[\x20-\x7e]{1,64}$/.test(request.ClientToken)) {
        throw awsError("InvalidParameterValue", "A client token is 1 to 64 ASCII characters");
      }
      const key = keyOf(caller, request.ClientToken);
      const earlier = byToken.get(key);
      if (earlier) return replay(earlier, request);

      checkTags(request.TagSpecifications);
      const region = ec2.regionOf(caller);
      const fleet: Fleet = { id: `fleet-${random.uuid()}`, request, attempts: [] };
      const total = request.TargetCapacitySpecification.TotalTargetCapacity;
      let launched = 0;
      for (const pool of poolsOf(region, request)) {
        if (launched === total) break;
        const attempt = fill(region, fleet, pool, total - launched);
        fleet.attempts.push(attempt);
        launched += attempt.instances.length;
      }
      const refusal = launched === 0 ? fleet.attempts[0]?.refusal : undefined;
      if (refusal && behaviour.throwsAccountLimits && accountLimit.test(refusal.ErrorCode)) {
        throw awsError(refusal.ErrorCode, refusal.ErrorMessage);
      }
      if (launched > 0 || behaviour.capacityFailureUsesToken) byToken.set(key, fleet);
      return replyOf(fleet);
    }),
  };
}
