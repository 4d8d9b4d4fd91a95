import type { JsonObject } from "../../kube/merge-patch.ts";
import {
  byId,
  byIdOrArn,
  byTags,
  marketOf,
  metadataOptionsOf,
  referenceOf,
  tagsOf,
  tenancyOf,
  userDataFrom,
  volumeOf,
} from "./aws.ts";
import {
  awsClass,
  deploymentOf,
  type Importer,
  manifest,
  metadataOf,
  nodeTemplateOf,
  refuseCloud,
  stringsOf,
} from "./common.ts";
import { type Field, firstOf, type Source } from "./fields.ts";
import { classOfProviderConfig, zoneIn } from "./provider-config.ts";

const CAPA = "sigs.k8s.io/cluster-api-provider-aws";
const BOOTSTRAP_TYPES: [RegExp, string][] = [
  [/^KubeadmConfig/, "Kubeadm"],
  [/^(EKS|Nodeadm)Config/, "AL2023"],
];
/** The labels that Cluster API passes from a Machine to its Node. */
const NODE_LABEL =
  /^(node-role\.kubernetes\.io|([^/]+\.)?node-restriction\.kubernetes\.io|([^/]+\.)?node\.cluster\.x-k8s\.io)\//;

function volumeOfSpec(volume: Field, deviceName?: string): JsonObject {
  const kmsKey = byIdOrArn(volume.at("encryptionKey").text());
  return volumeOf({ deviceName, size: volume.at("size"), type: volume.at("type"), ebs: volume, kmsKey });
}

/** What a template leaves out, the provider takes from the cluster's own network, which it has tagged. */
function networkOf(spec: Field, cluster: string | undefined): JsonObject {
  const ofCluster = (field: Field, roles: string[]): JsonObject | undefined => {
    if (!cluster) return undefined;
    field.advise(
      `the class finds the cluster's own by the tag ${CAPA}/role (${roles.join(", ")}); correct that if Cluster API did not make the network, or on EKS`,
    );
    return byTags({ [`${CAPA}/cluster/${cluster}`]: ["owned"], [`${CAPA}/role`]: roles });
  };
  const overrides = spec
    .at("securityGroupOverrides")
    .entries()
    .map(([, id]) => byId(id.text()));
  const additional = spec.at("additionalSecurityGroups");
  return {
    subnets: [
      referenceOf(spec.at("subnet")) ??
        ofCluster(spec.at("subnet"), [spec.at("publicIP").peek() ? "public" : "private"]),
    ],
    securityGroups: [
      ...(overrides.length > 0 ? overrides : [ofCluster(additional, ["node", "lb"])]),
      ...additional.items().map(referenceOf),
    ],
    publicIP: spec.at("publicIP").flag(),
  };
}

function emitTemplateClass(
  source: Source,
  importer: Importer,
  user?: { source: Source; cluster?: string; bootstrap?: JsonObject },
): string {
  const spec = source.kind === "AWSMachine" ? source.root.at("spec") : source.root.at("spec", "template", "spec");
  const metadata = metadataOf(source);
  const root = spec.at("rootVolume");
  root.at("deviceName").skip();
  const providerSpec = {
    image: spec.at("ami", "id").text(),
    instanceTypes: [spec.at("instanceType").text()],
    ...marketOf(spec),
    instanceProfile: spec.at("iamInstanceProfile").text(),
    ...networkOf(spec, user?.cluster ?? metadata.labels?.["cluster.x-k8s.io/cluster-name"]),
    volumes: [
      root.exists ? volumeOfSpec(root) : undefined,
      ...spec
        .at("nonRootVolumes")
        .items()
        .map((each) => volumeOfSpec(each, each.at("deviceName").text())),
    ],
    tags: tagsOf(spec.at("additionalTags")),
    keyName: spec.at("sshKeyName").text(),
    metadataOptions: metadataOptionsOf(spec.at("instanceMetadataOptions")),
    placement: {
      groupName: spec.at("placementGroupName").text(),
      partitionNumber: spec.at("placementGroupPartition").number(),
      tenancy: tenancyOf(spec.at("tenancy")),
    },
  };
  return importer.emitClass(source, awsClass(metadata, providerSpec, user?.bootstrap), user?.source);
}

export function importMachineTemplate(source: Source, importer: Importer): void {
  if (!source.kind.startsWith("AWSMachine")) refuseCloud(source.kind);
  emitTemplateClass(source, importer);
}

/** The class of 2018, whose `providerConfig` was later renamed. */
export function importEarlyClass(source: Source, importer: Importer): void {
  for (const key of ["capacity", "allocatable"])
    source.root.at(key).drop("Drover tells the autoscaler a node's capacity by itself");
  importer.emitClass(source, classOfProviderConfig(metadataOf(source), configOfEarlyClass(source)));
}

function configOfEarlyClass({ root }: Source): Field {
  const config = firstOf(
    root.at("providerConfig"),
    root.at("providerSpec"),
    root.at("spec", "providerConfig"),
    root.at("spec", "providerSpec"),
  );
  return firstOf(config.at("value"), config);
}

function bootstrapOf(bootstrap: Field): JsonObject | undefined {
  const reference = bootstrap.at("configRef");
  if (!reference.exists) return userDataFrom(bootstrap.at("dataSecretName"), "value");
  const kind = reference.at("kind").text() ?? "";
  const type = BOOTSTRAP_TYPES.find(([pattern]) => pattern.test(kind))?.[1];
  reference.drop(
    type
      ? `Drover writes its own ${type} user data; put the files and commands of the ${kind} in bootstrap.userData`
      : `Drover has nothing like a ${kind}; give the class a bootstrap of type Custom`,
  );
  return type ? { type } : undefined;
}

const ABSENT = "carried over; it is not in the input, so import it too";

/** The class of an early Machine, which has its configuration inline or takes it from a MachineClass. */
function earlyClassOf(source: Source, config: Field, importer: Importer): JsonObject {
  if (config.at("value").exists) {
    const name = importer.emitClass(source, classOfProviderConfig({ name: source.name }, config.at("value")), source);
    return { classRef: { name }, failureDomain: zoneIn(config.at("value")) };
  }
  const reference = config.at("valueFrom", "machineClass");
  const name = reference.at("name").text();
  const provider = reference.at("provider").text() ?? "aws";
  if (provider.toLowerCase() !== "aws") refuseCloud(`the provider ${provider}`);
  for (const key of ["kind", "apiVersion", "namespace"]) reference.at(key).skip();
  const found = importer.find(source, ["MachineClass"], name);
  if (!found) reference.advise(ABSENT);
  return { classRef: { name }, failureDomain: found && zoneIn(configOfEarlyClass(found)) };
}

function classOf(source: Source, spec: Field, importer: Importer): JsonObject {
  const early = firstOf(spec.at("providerConfig"), spec.at("providerSpec"));
  if (early.exists) return earlyClassOf(source, early, importer);

  const reference = spec.at("infrastructureRef");
  const [kind = "AWSMachineTemplate", name] = [reference.at("kind").text(), reference.at("name").text()];
  if (!kind.startsWith("AWSMachine")) refuseCloud(`its infrastructure, a ${kind},`);
  reference.skip();
  const [cluster = spec.at("clusterName").text()] = [source.root.at("spec", "clusterName").text()];
  spec.at("clusterName").skip();
  const user = { source, cluster, bootstrap: bootstrapOf(spec.at("bootstrap")) };
  const template = importer.find(source, [kind], name);
  if (!template) reference.advise(ABSENT);
  return {
    classRef: { name: template ? emitTemplateClass(template, importer, user) : name },
    failureDomain: spec.at("failureDomain").text(),
  };
}

function machineSpecOf(source: Source, machine: Field, importer: Importer): JsonObject {
  const spec = machine.at("spec");
  const timeout = (name: string): string | undefined => {
    const seconds = spec.at("deletion", `${name}Seconds`).number();
    return seconds === undefined ? spec.at(name).text() : `${seconds}s`;
  };
  for (const key of ["version", "versions"]) spec.at(key).drop("the image decides a node's version");
  spec.at("providerID").drop("bring the running instance over with `drover adopt`");
  const node = nodeTemplateOf(spec.at("metadata"), spec.at("taints"));
  const passedOn = Object.entries(stringsOf(machine.at("metadata", "labels"))).filter(([key]) => NODE_LABEL.test(key));
  return {
    ...classOf(source, spec, importer),
    nodeTemplate: { ...node, labels: { ...Object.fromEntries(passedOn), ...stringsOf(spec.at("metadata", "labels")) } },
    drainTimeout: timeout("nodeDrainTimeout"),
    volumeDetachTimeout: timeout("nodeVolumeDetachTimeout"),
  };
}

export function importClusterApiDeployment(source: Source, importer: Importer): void {
  const template = source.root.at("spec", "template");
  const deployment = deploymentOf(source, machineSpecOf(source, template, importer));
  deployment.spec.minReadySeconds ??= template.at("spec", "minReadySeconds").number();
  importer.emit(source, deployment);
}

export function importClusterApiMachine(source: Source, importer: Importer): void {
  importer.emit(source, manifest("Machine", metadataOf(source), machineSpecOf(source, source.root, importer)));
}
