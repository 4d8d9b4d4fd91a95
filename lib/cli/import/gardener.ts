import type { JsonObject } from "../../kube/merge-patch.ts";
import {
  byArn,
  byId,
  byIdOrArn,
  CREDENTIALS,
  metadataOptionsOf,
  REGION,
  tagsOf,
  tenancyOf,
  userDataFrom,
  volumeOf,
} from "./aws.ts";
import { awsClass, deploymentOf, type Importer, metadataOf, nodeTemplateOf, refuseCloud } from "./common.ts";
import type { Field, Source } from "./fields.ts";

function volumesOf(devices: Field[]): JsonObject[] {
  return devices
    .filter((device) => device.at("ebs").exists)
    .map((device) => {
      const [ebs, name] = [device.at("ebs"), device.at("deviceName").text()];
      // Gardener takes a lone device for the root device, whatever it is called.
      const deviceName = name === "/root" || devices.length === 1 ? undefined : name;
      return {
        ...volumeOf({
          deviceName,
          size: ebs.at("volumeSize"),
          type: ebs.at("volumeType"),
          ebs,
          kmsKey: byIdOrArn(ebs.at("kmsKeyID").text()),
        }),
        snapshot: byId(ebs.at("snapshotID").text()),
        deleteOnTermination: ebs.at("deleteOnTermination").flag(),
      };
    });
}

function reservationOf(reservation: Field): JsonObject | undefined {
  const target =
    byId(reservation.at("capacityReservationId").text()) ??
    byArn(reservation.at("capacityReservationResourceGroupArn").text());
  const preference = reservation.at("capacityReservationPreference");
  const type = ["Open", "None"].find((each) => each.toLowerCase() === preference.peek());
  if (target || !type) return target;
  preference.skip();
  return { type };
}

function providerSpecOf(spec: Field): JsonObject {
  const [primary, ...others] = spec.at("networkInterfaces").items();
  const network = primary ?? spec.at("networkInterfaces", 0);
  for (const other of others) other.drop("an instance gets one network interface");
  if (network.at("deleteOnTermination").peek() === true) network.at("deleteOnTermination").skip();
  spec.at("apiVersion").skip();
  spec.at("region").drop(REGION);
  const price = spec.at("spotPrice");
  return {
    image: spec.at("ami").text(),
    instanceTypes: [spec.at("machineType").text()],
    // An empty price asks for spot with no limit.
    capacityType: price.exists ? "Spot" : "OnDemand",
    maxPrice: price.text() ?? price.number(),
    instanceProfile: spec.at("iam", "name").text() ?? byArn(spec.at("iam", "arn").text()),
    subnets: [byId(network.at("subnetID").text())],
    securityGroups: network
      .at("securityGroupIDs")
      .items()
      .map((id) => byId(id.text())),
    publicIP: network.at("associatePublicIPAddress").flag(),
    volumes: volumesOf(spec.at("blockDevices").items()),
    tags: tagsOf(spec.at("tags")),
    keyName: spec.at("keyName").text(),
    detailedMonitoring: spec.at("monitoring").flag(),
    sourceDestCheck: spec.at("srcAndDstChecksEnabled").flag(),
    metadataOptions: metadataOptionsOf(spec.at("instanceMetadataOptions")),
    capacityReservation: reservationOf(spec.at("capacityReservation")),
    placement: { tenancy: tenancyOf(spec.at("placement", "tenancy")) },
  };
}

/** `MachineClass` has its fields at the top, and the older `AWSMachineClass` has them all under `spec`. */
export function importGardenerClass(source: Source, importer: Importer): void {
  const { root, kind } = source;
  const isGeneric = kind === "MachineClass";
  if (!isGeneric && kind !== "AWSMachineClass") refuseCloud(kind);
  const provider = root.at("provider").text();
  if (isGeneric && (provider ? provider.toLowerCase() !== "aws" : !root.at("providerSpec", "ami").exists)) {
    refuseCloud(provider ? `the provider ${provider}` : "a class with no provider and no ami");
  }

  const holder = isGeneric ? root : root.at("spec");
  holder.at("credentialsSecretRef").drop(CREDENTIALS);
  holder.at("secretRef", "namespace").skip();
  root.at("nodeTemplate").drop("Drover tells the autoscaler a node's capacity by itself");
  const bootstrap = userDataFrom(holder.at("secretRef", "name"), "userData");
  importer.emitClass(
    source,
    awsClass(metadataOf(source), providerSpecOf(isGeneric ? root.at("providerSpec") : holder), bootstrap),
  );
}

export function importGardenerDeployment(source: Source, importer: Importer): void {
  const spec = source.root.at("spec", "template", "spec");
  const [kind = "MachineClass", name] = [spec.at("class", "kind").text(), spec.at("class", "name").text()];
  if (kind !== "MachineClass" && kind !== "AWSMachineClass") refuseCloud(`its class, a ${kind},`);
  spec.at("class", "apiGroup").skip();
  if (!importer.find(source, [kind], name))
    spec.at("class").advise("carried over; this class is not in the input, so import it too");

  const conditions = spec
    .at("nodeConditions")
    .text()
    ?.split(",")
    .map((type) => type.trim())
    .filter(Boolean);
  const node = spec.at("nodeTemplate");
  importer.emit(
    source,
    deploymentOf(source, {
      classRef: { name },
      nodeTemplate: nodeTemplateOf(node.at("metadata"), node.at("spec", "taints")),
      creationTimeout: spec.at("creationTimeout").text(),
      healthTimeout: spec.at("healthTimeout").text(),
      drainTimeout: spec.at("drainTimeout").text(),
      unhealthyConditions: [...new Set(conditions)]
        .filter((type) => type !== "Ready")
        .map((type) => ({ type, status: "True" })),
    }),
  );
}
