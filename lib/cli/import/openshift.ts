import { MACHINE_TYPE } from "../../api/control-plane-machine-set.ts";
import type { JsonObject } from "../../kube/merge-patch.ts";
import { referenceOf } from "./aws.ts";
import {
  deploymentOf,
  type Importer,
  manifest,
  metadataOf,
  nodeTemplateOf,
  pruned,
  refuseCloud,
  selectionOf,
} from "./common.ts";
import type { Field, Source } from "./fields.ts";
import { classOfProviderConfig, zoneIn } from "./provider-config.ts";

function machineSpecOf(spec: Field, className: string): JsonObject {
  const hooks = (stage: string): JsonObject[] =>
    spec
      .at("lifecycleHooks", stage)
      .items()
      .map((hook) => ({ name: hook.at("name").text(), owner: hook.at("owner").text() }));
  return {
    classRef: { name: className },
    nodeTemplate: nodeTemplateOf(spec.at("metadata"), spec.at("taints")),
    lifecycleHooks: { preDrain: hooks("preDrain"), preTerminate: hooks("preTerminate") },
  };
}

export function importOpenShiftSet(source: Source, importer: Importer): void {
  const spec = source.root.at("spec", "template", "spec");
  const config = spec.at("providerSpec", "value");
  const className = importer.emitClass(source, classOfProviderConfig({ name: source.name }, config));
  importer.emit(source, deploymentOf(source, { ...machineSpecOf(spec, className), failureDomain: zoneIn(config) }));
}

export function importOpenShiftControlPlane(source: Source, importer: Importer): void {
  const spec = source.root.at("spec");
  const template = spec.at("template", "machines_v1beta1_machine_openshift_io");
  const config = template.at("spec", "providerSpec", "value");
  spec.at("template", "machineType").skip();
  const platform = template.at("failureDomains", "platform").text() ?? "AWS";
  if (platform !== "AWS") refuseCloud(`the platform ${platform}`);

  const domains = template
    .at("failureDomains", "aws")
    .items()
    .map((domain) => {
      domain.at("subnet", "type").skip();
      return { placement: { availabilityZone: zoneIn(domain) }, subnet: referenceOf(domain.at("subnet")) };
    });
  const machineClass = classOfProviderConfig({ name: "control-plane" }, config);
  // OpenShift leaves the subnet to the failure domains, and a class must have one.
  const own = pruned(referenceOf(config.at("subnet")));
  if (!own) Object.assign(machineClass.spec.providerSpec ?? {}, { subnets: domains.map(({ subnet }) => subnet) });
  const className = importer.emitClass(source, machineClass, source);

  const state = spec.at("state");
  if (state.peek() === "Inactive") state.skip();
  else state.drop("the set starts Inactive; make it Active once its machines are adopted");
  spec.advise(
    "etcd.management is External, since OpenShift's etcd operator guards quorum. It sets its hooks on OpenShift's Machines only, so something must set them on Drover's",
  );
  const { selector, metadata } = selectionOf(source.name, spec.at("selector"), template.at("metadata"));
  const machines = {
    failureDomains: domains.length > 0 ? { platform, aws: domains } : undefined,
    metadata,
    spec: {
      ...machineSpecOf(template.at("spec"), className),
      failureDomain: domains.length > 0 ? undefined : zoneIn(config),
    },
  };
  importer.emit(
    source,
    manifest("ControlPlaneMachineSet", metadataOf(source), {
      state: "Inactive",
      replicas: spec.at("replicas").number(),
      strategy: { type: spec.at("strategy", "type").text() },
      etcd: { management: "External" },
      selector,
      template: { machineType: MACHINE_TYPE, [MACHINE_TYPE]: machines },
    }),
  );
}
