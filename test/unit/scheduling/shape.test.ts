import { describe, expect, test } from "vitest";
import { formatQuantity, parseQuantity } from "../../../lib/api/quantity.ts";
import { boundPodsNeeded } from "../../../lib/scheduling/bound-pods.ts";
import { whyNotPlanned } from "../../../lib/scheduling/pending.ts";
import { groupByShape, shapeOf } from "../../../lib/scheduling/shape.ts";
import {
  container,
  HOST,
  meta,
  obstacles,
  plan,
  pod,
  pods,
  pool,
  required,
  spread,
  term,
  type,
  ZONE,
  zonesOf,
} from "./support.ts";

const GIB = 2 ** 30;

test.each([
  ["cpu", "0.07", 70],
  ["cpu", "250m", 250],
  ["cpu", 2, 2000],
  ["cpu", "100u", 1],
  ["memory", "1.5Gi", 1.5 * GIB],
  ["memory", "129M", 129e6],
  ["memory", "1e3", 1000],
  ["memory", "1E", 1e18],
])("%s of %s is %d", (resource, text, amount) => {
  expect(parseQuantity(resource, text)).toBe(amount);
});

test("a quantity that is not one is named, and amounts read as quantities", () => {
  expect(() => parseQuantity("memory", "1GB")).toThrow('"1GB" is not a quantity of memory');
  expect([formatQuantity("cpu", 1930), formatQuantity("memory", 1.5 * GIB)]).toEqual(["1930m", "1536Mi"]);
});

describe("requests", () => {
  const sidecar = (cpu) => ({ ...container(cpu, "0"), restartPolicy: "Always" });

  test.each([
    ["containers add up", { containers: [container("1", "0"), container("2", "0")] }, 3000],
    ["an init container counts if it is larger", { initContainers: [container("3", "0"), container("2", "0")] }, 3000],
    ["a sidecar runs beside the containers", { initContainers: [sidecar("2")] }, 3000],
    ["and beside later init containers", { initContainers: [sidecar("2"), container("3", "0")] }, 5000],
    ["but not earlier ones", { initContainers: [container("4", "0"), sidecar("2")] }, 4000],
    ["the pod's own request replaces its containers'", { resources: { requests: { cpu: "5" } } }, 5000],
    ["overhead comes on top", { resources: { requests: { cpu: "5" } }, overhead: { cpu: "250m" } }, 5250],
    ["a limit is the default request", { containers: [{ resources: { limits: { cpu: "6" } } }] }, 6000],
  ])("%s", (_, spec, cpu) => {
    expect(shapeOf(pod("web", spec)).requests).toMatchObject({ cpu, pods: 1 });
  });
});

describe("a shape's hash", () => {
  const hash = (options, name = "web") => shapeOf(pod(name, options)).hash;

  test("stays as Machines have recorded it", () => {
    expect(hash({ ...spread("web", ZONE), nodeSelector: { disk: "ssd" } })).toMatchInlineSnapshot(`"ec20840438ef"`);
  });

  test("is the same for replicas, bound or not, however their requests are spelled", () => {
    const labels = { "apps.kubernetes.io/pod-index": "3", app: "web" };
    expect(hash({ cpu: "1000m", nodeName: "n", metadata: { labels }, volumes: [{ name: "token-x7" }] }, "web-3")).toBe(
      hash(),
    );
  });

  test("differs with all that the scheduler sees", () => {
    const variants = [
      {},
      { cpu: "2" },
      { priority: 1 },
      { metadata: { namespace: "b" } },
      { metadata: { labels: {} } },
      { nodeSelector: { a: "b" } },
      { tolerations: [{ key: "a" }] },
      spread("web", ZONE),
    ];
    expect(new Set(variants.map((one) => hash(one))).size).toBe(variants.length);
  });

  test("groups pods, oldest first and without those that have finished", () => {
    const older = pod("db", { metadata: { creationTimestamp: "2025-01-01T00:00:00Z" } });
    const groups = groupByShape([pod("web"), older, pod("web"), pod("job", { status: { phase: "Succeeded" } })]);
    expect(groups.map(({ shape, count }) => [shape.labels.app, count])).toEqual([
      ["db", 1],
      ["web", 2],
    ]);
  });
});

describe("volumes", () => {
  const DRIVER = "ebs.csi.aws.com";
  const claim = (name, spec) => ({ metadata: meta(name, { namespace: "default" }), spec });
  const storageClass = (name, more) => ({
    metadata: meta(name),
    provisioner: DRIVER,
    volumeBindingMode: "WaitForFirstConsumer",
    ...more,
  });
  const inZone = (zone) => ({
    required: {
      nodeSelectorTerms: [{ matchExpressions: [{ key: `topology.${DRIVER}/zone`, operator: "In", values: [zone] }] }],
    },
  });
  const storage = {
    claims: [
      ...["b", "z", "labelled"].map((name) => claim(name, { volumeName: name })),
      ...["late", "now", "local"].map((name) => claim(name, { storageClassName: name })),
    ],
    volumes: [
      ...["b", "z"].map((zone) => ({
        metadata: meta(zone),
        spec: { csi: { driver: DRIVER }, nodeAffinity: inZone(zone) },
      })),
      { metadata: meta("labelled", { labels: { [ZONE]: "c__z" } }), spec: {} },
    ],
    classes: [
      storageClass("late", { allowedTopologies: [{ matchLabelExpressions: [{ key: ZONE, values: ["c"] }] }] }),
      storageClass("now", { volumeBindingMode: "Immediate" }),
      storageClass("local", { provisioner: "kubernetes.io/no-provisioner" }),
    ],
  };
  const using = (claimName) =>
    pods(1, "db", { volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] }, storage);

  test("fix the zone", () => {
    expect(["b", "labelled", "late"].flatMap((name) => zonesOf(plan([using(name)])))).toEqual(["b", "c", "c"]);
    expect(obstacles(plan([using("z")]))).toEqual([
      `VolumeZone: a volume of the pod needs ${ZONE}=z, and the pool's machines have a, b, c`,
    ]);
  });

  test("that no machine would bring are reported", () => {
    expect(["missing", "now", "local"].map((name) => plan([using(name)]).unplaced[0].unsupported)).toEqual([
      "its claim missing does not exist",
      "its claim now is not bound yet",
      "its claim local needs a volume that exists already, which a new machine does not bring",
    ]);
  });

  test("count against the type's attach limit", () => {
    const volumes = [{ name: "scratch", ephemeral: { volumeClaimTemplate: { spec: { storageClassName: "late" } } } }];
    const pools = [pool({ instanceTypes: [type("big", 8, 16, 1, { volumeLimits: { [DRIVER]: 2 } })] })];
    expect(zonesOf(plan([pods(5, "db", { volumes }, storage)], { pools }))).toEqual(["c", "c", "c"]);
  });
});

const unschedulable = (message = "") => ({
  conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }],
});

test.each([
  [{}, undefined],
  [{ status: {} }, "the scheduler has not found it unschedulable"],
  [{ schedulingGates: [{ name: "quota" }] }, "it waits for the scheduling gate quota"],
  [{ status: { ...unschedulable(), nominatedNodeName: "n" } }, "the scheduler is making room for it on n"],
  [
    { metadata: { ownerReferences: [{ apiVersion: "apps/v1", kind: "DaemonSet", name: "a", uid: "a" }] } },
    "it belongs to a DaemonSet, and so to one Node",
  ],
  [{ metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } }, "it is being deleted"],
])("a pod with %j is not planned for: %s", (options, why) => {
  expect(whyNotPlanned(pod("web", { status: unschedulable(), ...options }))).toBe(why);
});

describe("the bound pods that a plan needs", () => {
  const needed = (...options) => boundPodsNeeded(groupByShape(options.map((one) => pod("web", one))));

  test("are none for pods whose rules end at their own Node", () => {
    expect(needed({}, spread("web", HOST), required("podAntiAffinity", term("web", HOST)))).toEqual({
      lists: [],
      nodes: false,
      namespaces: false,
    });
  });

  test("are those that spread and affinity select", () => {
    const elsewhere = term("db", HOST, { namespaceSelector: { matchLabels: { tier: "1" } } });
    expect(needed(spread("web", ZONE), required("podAffinity", elsewhere))).toEqual({
      lists: [{ namespace: "default", labelSelector: "app=web" }, { labelSelector: "app=db" }],
      nodes: true,
      namespaces: true,
    });
  });

  test("are one list of a namespace that has many selectors", () => {
    expect(needed(...Array.from({ length: 20 }, (_, i) => spread(`app-${i}`, ZONE))).lists).toEqual([
      { namespace: "default", labelSelector: "" },
    ]);
  });

  test("are all of them once the scheduler blames the anti-affinity of another pod", () => {
    const status = unschedulable(
      "0/1 nodes are available: 1 node(s) didn't satisfy existing pods anti-affinity rules.",
    );
    expect(needed({ status }).lists).toEqual([{ labelSelector: "" }]);
  });
});
