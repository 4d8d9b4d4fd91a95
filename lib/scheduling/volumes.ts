import { LABEL } from "../api/names.ts";
import type {
  CSINode,
  SchedulingClaim,
  SchedulingPod,
  SchedulingSpec,
  SchedulingVolume,
  StorageClass,
} from "../kube/scheduling.ts";
import { type NodeTerms, nodeTermsOf } from "./selectors.ts";

export interface Storage {
  claims: SchedulingClaim[];
  volumes: SchedulingVolume[];
  classes: StorageClass[];
  csiNodes: CSINode[];
}

export const NO_STORAGE: Storage = { claims: [], volumes: [], classes: [], csiNodes: [] };

export interface VolumeNeeds {
  /** For each volume that not every Node can reach, those that can. */
  volumeAffinity: NodeTerms[];
  /** By CSI driver, how many volumes are attached. */
  volumes: Record<string, number>;
  unsupported?: string;
}

interface Need {
  driver?: string;
  affinity?: NodeTerms;
  unsupported?: string;
}

/** Kubernetes hands the volumes of its former built-in plugin to this driver. */
const EBS = "ebs.csi.aws.com";
/** CSI drivers label Nodes with the zone under a key of their own. */
const ZONE_KEY = /^(topology\..+|failure-domain\.beta\.kubernetes\.io)\/zone$/;
const REGION_KEY = /^(topology\..+|failure-domain\.beta\.kubernetes\.io)\/region$/;
const DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class";

const indexes = new WeakMap<object, Map<string, number>>();

function named<T extends SchedulingClaim | SchedulingVolume | StorageClass | CSINode>(
  all: T[],
  name: string,
  namespace = "",
): T | undefined {
  const index =
    indexes.get(all) ?? new Map(all.map(({ metadata }, i) => [`${metadata.namespace ?? ""}/${metadata.name}`, i]));
  indexes.set(all, index);
  return all[index.get(`${namespace}/${name}`) ?? -1];
}

/** All of a cluster's machines are in one region, so only zones tell them apart. */
const inZones = (terms: NodeTerms): NodeTerms =>
  terms.map((term) =>
    term
      .filter(({ key }) => !REGION_KEY.test(key))
      .map((requirement) => (ZONE_KEY.test(requirement.key) ? { ...requirement, key: LABEL.zone } : requirement)),
  );

function needOfVolume({ metadata, spec }: SchedulingVolume): Need {
  const labelled = Object.entries(metadata.labels ?? {})
    .filter(([key]) => ZONE_KEY.test(key))
    .map(([key, zones]) => ({ key, operator: "In", values: zones.split("__") }));
  const required = spec.nodeAffinity?.required;
  const terms = (required ? nodeTermsOf(required.nodeSelectorTerms) : [[]]).map((term) => [...term, ...labelled]);
  return {
    driver: spec.awsElasticBlockStore ? EBS : spec.csi?.driver,
    affinity: required || labelled.length > 0 ? inZones(terms) : undefined,
  };
}

function needOfClaim(name: string, claim: SchedulingClaim["spec"] | undefined, storage: Storage): Need {
  if (!claim) return { unsupported: `its claim ${name} does not exist` };
  if (claim.volumeName) {
    const volume = named(storage.volumes, claim.volumeName);
    return volume ? needOfVolume(volume) : { unsupported: `the volume of its claim ${name} does not exist` };
  }
  const storageClass =
    typeof claim.storageClassName === "string"
      ? named(storage.classes, claim.storageClassName)
      : storage.classes.find(({ metadata }) => metadata.annotations?.[DEFAULT_CLASS] === "true");
  if (storageClass?.volumeBindingMode !== "WaitForFirstConsumer")
    return { unsupported: `its claim ${name} is not bound yet` };
  const { provisioner, allowedTopologies = [] } = storageClass;
  if (provisioner === "kubernetes.io/no-provisioner") {
    return { unsupported: `its claim ${name} needs a volume that exists already, which a new machine does not bring` };
  }
  const terms = allowedTopologies.map(({ matchLabelExpressions = [] }) =>
    matchLabelExpressions.map(({ key, values }) => ({ key, operator: "In", values })),
  );
  return {
    driver: provisioner === "kubernetes.io/aws-ebs" ? EBS : provisioner,
    affinity: terms.length > 0 ? inZones(terms) : undefined,
  };
}

/** By CSI driver, how many volumes the scheduler lets a Node attach. */
export function attachLimitsOf(node: string, { csiNodes }: Storage): Record<string, number> {
  const drivers = named(csiNodes, node)?.spec.drivers ?? [];
  return Object.fromEntries(
    drivers.flatMap(({ name, allocatable }) => (allocatable?.count === undefined ? [] : [[name, allocatable.count]])),
  );
}

/** The names of a pod's claims, which are in its namespace. */
export function claimsOf({ metadata, spec }: SchedulingPod): string[] {
  return (spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
    ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
  );
}

export function volumeNeedsOf(namespace: string, pod: string, spec: SchedulingSpec, storage: Storage): VolumeNeeds {
  const needs = (spec.volumes ?? []).map(({ name, persistentVolumeClaim, ephemeral, awsElasticBlockStore }): Need => {
    const claim = ephemeral ? `${pod}-${name}` : persistentVolumeClaim?.claimName;
    if (claim === undefined) return { driver: awsElasticBlockStore && EBS };
    return needOfClaim(
      claim,
      named(storage.claims, claim, namespace)?.spec ?? ephemeral?.volumeClaimTemplate?.spec,
      storage,
    );
  });
  const volumes: Record<string, number> = {};
  for (const { driver } of needs) if (driver) volumes[driver] = (volumes[driver] ?? 0) + 1;
  return {
    volumeAffinity: needs.flatMap(({ affinity }) => (affinity ? [affinity] : [])),
    volumes,
    unsupported: needs.find(({ unsupported }) => unsupported)?.unsupported,
  };
}
