import { LABEL } from "../../../lib/api/names.ts";

const metadataOf = (name) => ({ name, namespace: "default" });
const containers = [{ name: "app", image: "app" }];

export function service(name) {
  const spec = { selector: { app: name }, ports: [{ port: 80 }] };
  return { apiVersion: "v1", kind: "Service", metadata: metadataOf(name), spec };
}

/** A StatefulSet of one pod, and the volume that keeps it in this zone. */
export function zonalStatefulSet(name, zone) {
  const claim = { accessModes: ["ReadWriteOnce"], storageClassName: name };
  const size = { storage: "1Gi" };
  const inZone = { matchExpressions: [{ key: LABEL.zone, operator: "In", values: [zone] }] };
  const volume = {
    ...claim,
    capacity: size,
    csi: { driver: "ebs.csi.aws.com", volumeHandle: "vol-0123456789abcdef0" },
    nodeAffinity: { required: { nodeSelectorTerms: [inZone] } },
  };
  const labels = { app: name };
  const spec = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers } },
    volumeClaimTemplates: [{ metadata: { name: "data" }, spec: { ...claim, resources: { requests: size } } }],
  };
  return [
    { apiVersion: "v1", kind: "PersistentVolume", metadata: { name }, spec: volume },
    { apiVersion: "apps/v1", kind: "StatefulSet", metadata: metadataOf(name), spec },
  ];
}

/** A Job that fails if its one pod is disturbed. */
export function job(name, podSpec = {}, annotations = {}) {
  const template = {
    metadata: { labels: { app: name }, annotations },
    spec: { containers, restartPolicy: "Never", ...podSpec },
  };
  return { apiVersion: "batch/v1", kind: "Job", metadata: metadataOf(name), spec: { backoffLimit: 0, template } };
}
