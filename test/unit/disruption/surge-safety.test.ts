import { expect, test } from "vitest";
import { hazardOf, neverAllows, objectionOf } from "../../../lib/disruption/surge-safety.ts";
import { deploymentNameOf } from "../../../lib/disruption/surged-pods.ts";

const labels = { app: "web", "pod-template-hash": "abc" };
const podWith = (volume) => ({ metadata: { labels }, spec: { volumes: [{ name: "data", ...volume }] } });
const nothing = { claims: [], services: [], budgets: [] };

test.each([
  [["ReadWriteMany"], true],
  [["ReadOnlyMany"], true],
  [["ReadWriteOnce"], false],
  [["ReadWriteOncePod"], false],
  [["ReadOnlyMany", "ReadWriteOnce"], false],
  [undefined, false],
])("two pods may share a claim of %j: %s", (accessModes, isSafe) => {
  const claims = accessModes ? [{ metadata: { name: "data" }, spec: { accessModes } }] : [];
  const pod = podWith({ persistentVolumeClaim: { claimName: "data" } });
  expect(hazardOf(pod, { ...nothing, claims })).toBe(isSafe ? undefined : "only one node can mount its volume data");
});

test("an inline volume is safe only if it is known to be each pod's own, or shared", () => {
  const sources = ["projected", "emptyDir", "ephemeral", "hostPath", "nfs", "awsElasticBlockStore", "iscsi", "new"];
  const unsafe = sources.filter((source) => hazardOf(podWith({ [source]: {} }), nothing));
  expect(unsafe).toEqual(["hostPath", "awsElasticBlockStore", "iscsi", "new"]);
});

test("a pod keeps its hash if its Service or its budget selects by that", () => {
  const pod = podWith({ emptyDir: {} });
  const service = (selector) => ({ services: [{ metadata: { name: "web" }, spec: { selector } }] });
  const budget = (selector) => ({ budgets: [{ spec: { selector } }] });
  const hazards = [
    service({ app: "web" }),
    service({ ...labels, app: "other" }),
    service(labels),
    budget({ matchLabels: { app: "web" } }),
    budget({ matchExpressions: [{ key: "pod-template-hash", operator: "Exists" }] }),
  ].map((around) => hazardOf(pod, { ...nothing, ...around }) !== undefined);
  expect(hazards).toEqual([false, false, true, false, true]);
});

test.each([
  [{ minAvailable: 3 }, true],
  [{ minAvailable: 2 }, false],
  [{ minAvailable: "67%" }, true],
  [{ minAvailable: "66%" }, false],
  [{ maxUnavailable: "0%" }, true],
  [{ maxUnavailable: "1%" }, false],
])("a budget of %j never allows one of three replicas to go: %s", (spec, never) => {
  expect(neverAllows({ spec }, 3)).toBe(never);
});

test("a rolling update allows a surge unless its maxSurge is 0", () => {
  const withSurge = (maxSurge) => ({ metadata: {}, spec: { replicas: 1, strategy: { rollingUpdate: { maxSurge } } } });
  expect([0, "0%", "1%", 1].map((each) => objectionOf(withSurge(each)) === undefined)).toEqual([
    false,
    false,
    true,
    true,
  ]);
});

test("only a ReplicaSet that is named after its hash belongs to a Deployment", () => {
  const ownedBy = (kind, name) => ({
    metadata: { labels, ownerReferences: [{ apiVersion: "apps/v1", kind, name, controller: true }] },
  });
  const pods = [ownedBy("ReplicaSet", "my-web-abc"), ownedBy("ReplicaSet", "web"), ownedBy("StatefulSet", "web-abc")];
  expect(pods.map(deploymentNameOf)).toEqual(["my-web", undefined, undefined]);
});
