import { CONTROL_PLANE, ControlPlaneMachineSets, templateOf } from "../../api/control-plane-machine-set.ts";
import type { Machine, TemplateSpec } from "../../api/machine.ts";
import type { ClassSnapshot, ClassSpec } from "../../api/machine-class.ts";
import { ANNOTATION, FINALIZER } from "../../api/names.ts";
import type { Manifest } from "../../kube/manifest.ts";
import { type JsonObject, mergePatchBetween } from "../../kube/merge-patch.ts";
import { templateHashOf } from "../deployment/revisions.ts";
import { following } from "../managed.ts";
import { annotationOf, controllerOf, hashOf, isDeleting, isPaused, referenceTo } from "../objects.ts";
import { treatmentOf } from "../set/template.ts";
import { type Domain, isIn } from "./domains.ts";
import { withEtcdHooks } from "./hooks.ts";
import type { Seat } from "./seats.ts";
import { classRefOf, managesEtcd, type View } from "./view.ts";

/** All that takes a new machine to change, but for its failure domain. Stored on Machines, so it must stay the same. */
export function revisionOf({ set }: Pick<View, "set">, snapshot: ClassSnapshot): string {
  const { metadata, spec } = templateOf(set);
  const template = templateHashOf({ metadata, spec: { ...spec, failureDomain: undefined } }, snapshot);
  return hashOf([template, snapshot.resolved.image?.id]);
}

/** A Machine that the set did not make tells no more of its origin than which class it names. */
function isOfTemplate(view: View, machine: Machine, snapshot: ClassSnapshot): boolean {
  const stamp = annotationOf(machine, ANNOTATION.templateHash);
  if (stamp !== undefined) return stamp === revisionOf(view, snapshot);
  return machine.spec.classRef?.name === classRefOf(view.set).name;
}

/** While the class cannot be used, nothing is known to be better, so no machine is outdated. */
export function isUpdated(view: View, { domain }: Seat, machine: Machine): boolean {
  const { snapshot } = view;
  return !snapshot || (domain !== undefined && isIn(machine, domain) && isOfTemplate(view, machine, snapshot));
}

/** The class as it is now, so that the Machine becomes what its revision says even if the class is edited meanwhile. */
function classFor(snapshot: ClassSnapshot, { subnet }: Domain): ClassSpec {
  const { provider, providerSpec, bootstrap, userDataSecret, resolved } = snapshot;
  // An alias that comes to several images has no one id.
  const image = provider === "aws" && !resolved.image?.id.includes(",") ? resolved.image?.id : undefined;
  return {
    provider,
    providerSpec: { ...providerSpec, ...(image && { image }), ...(subnet && { subnets: [subnet] }) },
    bootstrap: bootstrap && { ...bootstrap, ...(userDataSecret && { userDataSecretRef: { name: userDataSecret } }) },
  };
}

export function machineFor(view: View, name: string, { index, domain }: Seat): Manifest | undefined {
  const { set, snapshot, upgrade } = view;
  if (!snapshot || !domain) return undefined;
  const { metadata, spec } = templateOf(set);
  const { labels, annotations } = following(undefined, metadata);
  return {
    metadata: {
      name,
      labels: { ...labels, [CONTROL_PLANE.index]: String(index) },
      annotations: {
        ...annotations,
        [ANNOTATION.templateHash]: revisionOf(view, snapshot),
        [CONTROL_PLANE.domain]: domain.key,
        ...(managesEtcd(set) && { [CONTROL_PLANE.join]: "waiting" }),
      },
      finalizers: [FINALIZER],
      ownerReferences: [referenceTo(ControlPlaneMachineSets, set)],
    },
    spec: {
      ...spec,
      classRef: undefined,
      class: { ...classFor(snapshot, domain), upgrade },
      failureDomain: domain.zone,
      lifecycleHooks: managesEtcd(set) ? withEtcdHooks(spec.lifecycleHooks) : spec.lifecycleHooks,
    },
  };
}

/** What a Machine that is found up to date is marked with, so that the next change shows it to be outdated. */
function stampFor(view: View, seat: Seat, machine: Machine): Record<string, string> {
  if (!view.snapshot || annotationOf(machine, ANNOTATION.templateHash) !== undefined) return {};
  return {
    ...(isOfTemplate(view, machine, view.snapshot) && { [ANNOTATION.templateHash]: revisionOf(view, view.snapshot) }),
    ...(seat.domain && isIn(machine, seat.domain) && { [CONTROL_PLANE.domain]: seat.domain.key }),
  };
}

/** The patch that adopts a Machine, and brings it the edits that take no new machine. */
export function patchFor(view: View, seat: Seat, machine: Machine): JsonObject | undefined {
  if (isPaused(machine)) return undefined;
  const template = templateOf(view.set);
  const { labels, annotations, ownerReferences } = machine.metadata;
  if (isDeleting(machine)) {
    return mergePatchBetween({ spec: treatmentOf(machine.spec) }, { spec: treatmentOf(template.spec) });
  }

  const editable = (spec: TemplateSpec, upgrade: View["upgrade"]) => ({
    ...treatmentOf(spec),
    nodeTemplate: spec.nodeTemplate,
    class: machine.spec.class && view.snapshot && { upgrade },
  });
  const followed = following(machine, template.metadata);
  const metadata = {
    labels: { ...followed.labels, [CONTROL_PLANE.index]: String(seat.index) },
    annotations: { ...followed.annotations, ...stampFor(view, seat, machine) },
    ownerReferences: controllerOf(machine)
      ? ownerReferences
      : [...(ownerReferences ?? []), referenceTo(ControlPlaneMachineSets, view.set)],
  };
  return mergePatchBetween(
    { metadata: { labels, annotations, ownerReferences }, spec: editable(machine.spec, machine.spec.class?.upgrade) },
    { metadata, spec: editable(template.spec, view.upgrade) },
  );
}
