import type { Machine, TemplateSpec } from "../../api/machine.ts";
import { type MachineSet, MachineSets, type Reservation } from "../../api/machine-set.ts";
import { ANNOTATION, FINALIZER, LABEL } from "../../api/names.ts";
import type { Manifest } from "../../kube/manifest.ts";
import { type JsonObject, mergePatchBetween } from "../../kube/merge-patch.ts";
import { following } from "../managed.ts";
import { isDeleting, isPaused, labelOf, nameOf, referenceTo } from "../objects.ts";

/** Timeouts and policies say how a machine is treated, not what it is, so they reach even one that is being rolled away. */
export function treatmentOf(spec: TemplateSpec) {
  const { creationTimeout, healthTimeout, drainTimeout, holdTimeout, volumeDetachTimeout } = spec;
  const timeouts = { creationTimeout, healthTimeout, drainTimeout, holdTimeout, volumeDetachTimeout };
  return { ...timeouts, unhealthyConditions: spec.unhealthyConditions, interruption: spec.interruption };
}

function metadataFor(set: MachineSet, machine?: Machine) {
  const deployment = labelOf(set, LABEL.deployment);
  const { labels, annotations } = following(machine, set.spec.template.metadata);
  return {
    labels: { ...labels, [LABEL.set]: nameOf(set), ...(deployment && { [LABEL.deployment]: deployment }) },
    annotations,
  };
}

export function machineFor(
  set: MachineSet,
  { name, replaces, reason, succeeds, purchase }: Reservation,
  lineage: Record<string, string> = {},
): Manifest {
  const { labels, annotations } = metadataFor(set);
  return {
    metadata: {
      name,
      labels,
      annotations: {
        ...annotations,
        ...lineage,
        ...(replaces && reason && { [ANNOTATION.replaces]: replaces, [ANNOTATION.replaceReason]: reason }),
        ...(succeeds && { [ANNOTATION.succeeds]: succeeds }),
        ...(purchase && { [ANNOTATION.purchase]: JSON.stringify(purchase) }),
      },
      finalizers: [FINALIZER],
      ownerReferences: [referenceTo(MachineSets, set)],
    },
    spec: set.spec.template.spec,
  };
}

/** The patch that brings a template's edit to a Machine. Hooks are not in it: their owners remove them. */
export function templatePatchFor(set: MachineSet, machine: Machine): JsonObject | undefined {
  if (isPaused(machine)) return undefined;
  const template = set.spec.template.spec;
  // A longer or shorter drainTimeout matters most to a Machine that is draining.
  if (isDeleting(machine))
    return mergePatchBetween({ spec: treatmentOf(machine.spec) }, { spec: treatmentOf(template) });

  const isLaunched = machine.spec.providerID !== undefined;
  const editable = (spec: TemplateSpec) => ({
    ...treatmentOf(spec),
    nodeTemplate: spec.nodeTemplate,
    failureDomain: isLaunched ? undefined : spec.failureDomain,
    classRef: machine.spec.classRef && template.classRef && spec.classRef,
  });
  const { labels, annotations } = machine.metadata;
  return mergePatchBetween(
    { metadata: { labels, annotations }, spec: editable(machine.spec) },
    { metadata: metadataFor(set, machine), spec: editable(template) },
  );
}
