import { ANNOTATION, API_VERSION, GROUP, LABEL } from "../../api/names.ts";
import { isJsonObject, type JsonObject } from "../../kube/merge-patch.ts";
import { type Field, firstOf, Refusal, type Source } from "./fields.ts";

type Strings = Record<string, string>;

export interface Manifest extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Strings; annotations?: Strings };
  spec: JsonObject;
}

/** What a converter is given besides its own object. */
export interface Importer {
  /** Another object of the input, in the namespace of the one that refers to it. */
  find(from: Source, kinds: string[], name: string | undefined): Source | undefined;
  emit(from: Source, manifest: Manifest): void;
  /** Gives the name that the class has got: another's, if two users need it to differ. */
  emitClass(from: Source, manifest: Manifest, user?: Source): string;
}

export const manifest = (kind: string, metadata: Manifest["metadata"], spec: JsonObject): Manifest => ({
  apiVersion: API_VERSION,
  kind,
  metadata,
  spec,
});

export const awsClass = (metadata: Manifest["metadata"], providerSpec: JsonObject, bootstrap?: JsonObject): Manifest =>
  manifest("MachineClass", metadata, { provider: "aws", providerSpec, bootstrap });

export function refuseCloud(what: string): never {
  throw new Refusal(`${what} is not for AWS, which is the only cloud whose classes can be imported`);
}

/** Without what is absent or empty. */
export function pruned(value: unknown): unknown {
  if (Array.isArray(value)) {
    const items = value.map(pruned).filter((item) => item !== undefined);
    return items.length > 0 ? items : undefined;
  }
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value)
    .map(([key, item]) => [key, pruned(item)])
    .filter(([, item]) => item !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** A map of text, in which a value may be empty. */
export function stringsOf(map: Field, whyNot: (key: string) => string | undefined = () => undefined): Strings {
  const kept = map.entries().flatMap(([key, value]) => {
    const why = whyNot(key);
    if (why) value.drop(why);
    return why || typeof value.peek() !== "string" ? [] : [[key, value.text() ?? ""]];
  });
  return Object.fromEntries(kept);
}

const BOOKKEEPING = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "managedFields",
  "selfLink",
  "finalizers",
  "ownerReferences",
  "generateName",
];
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
/** A copy that had these would be pruned as a leftover of the other controller's application. */
const GITOPS_LABEL = /^(app\.kubernetes\.io\/instance$|argocd\.argoproj\.io\/|[a-z]+\.toolkit\.fluxcd\.io\/)/;

const RENAMED: [RegExp, string][] = [
  [/^v1beta2\.k8sd\.io\/(in-place-upgrade-(to|status|release))$/, `${GROUP}/$1`],
  [
    /^(cluster\.x-k8s\.io|cluster\.k8s\.io|machine\.openshift\.io)\/(cluster-api-autoscaler-node-group-(min|max)-size)$/,
    `${GROUP}/$2`,
  ],
  [/^cluster\.x-k8s\.io\/paused$/, ANNOTATION.paused],
  [/^capacity\.cluster-autoscaler\.kubernetes\.io\/.*$/, "$&"],
];

/** The annotations that mean something to Drover, under its names for them. */
function annotationsOf(annotations: Field): Strings {
  annotations.at(LAST_APPLIED).skip();
  const known = annotations.entries().flatMap(([key, value]) => {
    const [pattern, replacement = ""] = RENAMED.find(([candidate]) => candidate.test(key)) ?? [];
    if (!pattern || typeof value.peek() !== "string") return [];
    if (key.endsWith("in-place-upgrade-to"))
      value.advise("carried over; give the class a spec.upgrade script that acts on such a request");
    return [[key.replace(pattern, replacement), value.text() ?? ""]];
  });
  return Object.fromEntries(known);
}

export function metadataOf({ root, name }: Source): Manifest["metadata"] {
  const metadata = root.at("metadata");
  for (const key of BOOKKEEPING) metadata.at(key).skip();
  metadata.at("namespace").drop("apply the result in Drover's namespace");
  const labels = stringsOf(metadata.at("labels"), (key) =>
    GITOPS_LABEL.test(key) ? "it names the GitOps application of the original" : undefined,
  );
  return { name, labels, annotations: annotationsOf(metadata.at("annotations")) };
}

/** The selector and the template's metadata. Drover needs a selector, so where there is none it makes one. */
export function selectionOf(
  name: string,
  selector: Field,
  metadata: Field,
): { selector: JsonObject; metadata: JsonObject } {
  const matchExpressions = selector
    .at("matchExpressions")
    .items()
    .map((each) => ({
      key: each.at("key").text(),
      operator: each.at("operator").text(),
      values: each
        .at("values")
        .items()
        .map((value) => value.text()),
    }));
  const [given, labels] = [stringsOf(selector.at("matchLabels")), stringsOf(metadata.at("labels"))];
  const matchLabels = Object.keys(given).length + matchExpressions.length > 0 ? given : { [LABEL.deployment]: name };
  const annotations = annotationsOf(metadata.at("annotations"));
  return {
    selector: { matchLabels, matchExpressions },
    metadata: { labels: { ...matchLabels, ...labels }, annotations },
  };
}

export const taintsOf = (taints: Field): JsonObject[] =>
  taints.items().map((taint) => ({
    key: taint.at("key").text(),
    value: taint.at("value").text(),
    effect: taint.at("effect").text(),
  }));

export const nodeTemplateOf = (metadata: Field, taints: Field): JsonObject => ({
  labels: stringsOf(metadata.at("labels")),
  annotations: stringsOf(metadata.at("annotations")),
  taints: taintsOf(taints),
});

/** The fields that every controller took from Kubernetes' own Deployment. */
export function rolloutOf(spec: Field): JsonObject {
  const strategy = firstOf(spec.at("strategy"), spec.at("rollout", "strategy"));
  const amount = (name: string): number | string | undefined => {
    const field = strategy.at("rollingUpdate", name);
    const value = field.number() ?? field.text();
    return /^\d+$/.test(String(value)) ? Number(value) : value;
  };
  const type = strategy.at("type");
  const isKnown = ["RollingUpdate", "Recreate", "OnDelete", undefined].some((each) => each === type.peek());
  if (!isKnown) type.drop("it becomes OnDelete, so that no machine is replaced unasked");
  return {
    replicas: spec.at("replicas").number(),
    minReadySeconds: spec.at("minReadySeconds").number(),
    revisionHistoryLimit: spec.at("revisionHistoryLimit").number(),
    progressDeadlineSeconds: spec.at("progressDeadlineSeconds").number(),
    paused: spec.at("paused").flag(),
    strategy: {
      type: isKnown ? type.text() : "OnDelete",
      rollingUpdate: { maxSurge: amount("maxSurge"), maxUnavailable: amount("maxUnavailable") },
    },
  };
}

/** A deployment of the Machines that `spec.template` describes. A set never replaced its machines, so its stand-in does not. */
export function deploymentOf(source: Source, machineSpec: JsonObject): Manifest {
  const spec = source.root.at("spec");
  const { selector, metadata } = selectionOf(source.name, spec.at("selector"), spec.at("template", "metadata"));
  const rollout = { ...rolloutOf(spec), ...(source.kind === "MachineSet" && { strategy: { type: "OnDelete" } }) };
  return manifest("MachineDeployment", metadataOf(source), {
    ...rollout,
    selector,
    template: { metadata, spec: machineSpec },
  });
}
