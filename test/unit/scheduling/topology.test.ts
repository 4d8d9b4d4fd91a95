import { describe, expect, test } from "vitest";
import {
  daemon,
  HOST,
  node,
  obstacles,
  perZone,
  plan,
  pods,
  pool,
  required,
  room,
  spread,
  term,
  type,
  ZONE,
  zonesOf,
} from "./support.ts";

const apart = (...args) => required("podAntiAffinity", term(...args));
const beside = (...args) => required("podAffinity", term(...args));
const small = { cpu: "100m", memory: "64Mi" };
const inZone = (zone) => ({ nodeSelector: { [ZONE]: zone } });

describe("topology spread", () => {
  const web = (count, more) => pods(count, "web", { ...small, ...spread("web", ZONE, more) });

  test("uses every zone on offer, with one machine in each", () => {
    const planned = plan([web(9)]);
    expect([perZone(planned, web(9)), planned.machines.length]).toEqual([{ a: 3, b: 3, c: 3 }, 3]);
  });

  test("counts the bound pods of the same namespace that are not terminating", () => {
    const zonesWith = (metadata) =>
      perZone(plan([web(3)], { nodes: [node("n", "a", { pods: [pods(2, "web", { metadata })] })] }), web(3));
    expect(zonesWith({}).a).toBeUndefined();
    expect(zonesWith({ namespace: "other" }).a).toBe(1);
    expect(zonesWith({ deletionTimestamp: "2026-01-01T00:00:00Z" }).a).toBe(1);
  });

  test("leaves out another revision's pods with matchLabelKeys", () => {
    const revision = (value) => ({ metadata: { labels: { app: "web", revision: value } } });
    const fresh = pods(3, "web", { ...revision("2"), ...spread("web", ZONE, { matchLabelKeys: ["revision"] }) });
    expect(
      perZone(plan([fresh], { nodes: [node("n", "a", { pods: [pods(2, "web", revision("1"))] })] }), fresh),
    ).toEqual({ a: 1, b: 1, c: 1 });
  });

  test("is held back by a zone that has Nodes and no machines to buy, unless those Nodes do not count", () => {
    const nodes = [node("n", "z", { taints: [{ key: "x", effect: "NoSchedule" }] })];
    expect(obstacles(plan([web(4)], { nodes }))).toEqual([
      `TopologySpread: the pod would skew the spread of pods with app=web over ${ZONE} by more than 1, wherever this pool put it`,
    ]);
    expect(plan([web(4, { nodeTaintsPolicy: "Honor" })], { nodes }).unplaced).toEqual([]);
  });

  test("is not held back by a zone that has no Nodes and no machine that fits", () => {
    const instanceTypes = [type("big", 8, 16, 1, { zones: ["a"] }), type("tiny", 1, 1, 0.1, { zones: ["b"] })];
    const big = pods(3, "web", { cpu: "2", ...spread("web", ZONE) });
    expect(perZone(plan([big], { pools: [pool({ instanceTypes })] }), big)).toEqual({ a: 3 });
  });

  test("with too few domains for minDomains, takes maxSkew pods in each", () => {
    expect(plan([web(10, { minDomains: 4, maxSkew: 2 })]).unplaced).toMatchObject([{ count: 4 }]);
  });

  test("alternates between a Node with room and new machines", () => {
    const planned = plan([web(6)], {
      nodes: [node("n", "a", { allocatable: room(4) }), node("o", "b"), node("p", "c")],
    });
    expect([Object.values(planned.placed.get("n")), perZone(planned, web(6))]).toEqual([[2], { b: 2, c: 2 }]);
  });

  test("by hostname puts maxSkew pods on a machine", () => {
    expect(plan([pods(6, "web", { ...small, ...spread("web", HOST, { maxSkew: 2 }) })]).machines).toHaveLength(3);
  });

  test("over a label that no machine has is impossible", () => {
    expect(obstacles(plan([pods(1, "web", spread("web", "rack"))]))).toEqual([
      "TopologySpread: the pod spreads over rack, and the pool's machines lack that label",
    ]);
  });
});

describe("anti-affinity", () => {
  test("by hostname gives each pod a machine, which other pods share", () => {
    expect(plan([pods(3, "db", apart("db", HOST)), pods(3, "web")]).machines.map(({ price }) => price)).toEqual([
      0.1, 0.1, 0.1,
    ]);
  });

  test("by zone places one pod in each", () => {
    const planned = plan([pods(4, "db", apart("db", ZONE))]);
    expect([zonesOf(planned), obstacles(planned)]).toEqual([
      ["a", "b", "c"],
      [expect.stringMatching(/^PodAntiAffinity: the pod must keep away from pods with app=db/)],
    ]);
  });

  test("of a bound or a pending pod keeps the pods that it selects away", () => {
    const nodes = ["a", "b"].map((zone) => node(zone, zone, { pods: [pods(1, "db", apart("web", ZONE))] }));
    expect(zonesOf(plan([pods(1, "web")], { nodes }))).toEqual(["c"]);
    expect(plan([pods(1, "db", apart("web", HOST)), pods(1, "web", small)]).machines).toHaveLength(2);
  });

  test("reaches the namespaces that it names or selects", () => {
    const nodes = [node("n", "a", { pods: [pods(1, "db", { metadata: { namespace: "data" } })] })];
    const fits = (scope) =>
      plan([pods(1, "web", { ...inZone("a"), ...apart("db", ZONE, scope) })], {
        nodes,
        namespaces: { data: { tier: "1" } },
      }).machines.length;
    const tier = (value) => ({ namespaceSelector: { matchLabels: { tier: value } } });
    expect([{}, { namespaces: ["data"] }, { namespaceSelector: {} }, tier("1"), tier("2")].map(fits)).toEqual([
      1, 0, 0, 0, 1,
    ]);
  });
});

describe("affinity", () => {
  test("follows a bound pod to its zone, and cannot follow it to its Node", () => {
    const nodes = [node("n", "b", { pods: [pods(1, "db")] })];
    expect(zonesOf(plan([pods(1, "web", beside("db", ZONE))], { nodes }))).toEqual(["b"]);
    expect(obstacles(plan([pods(1, "web", beside("db", HOST))], { nodes }))).toEqual([
      `PodAffinity: the pod must share ${HOST} with pods with app=db, which no new machine of this pool would`,
    ]);
  });

  test("follows a pending pod, even a smaller one", () => {
    expect(zonesOf(plan([pods(2, "web", { cpu: "8", ...beside("db", ZONE) }), pods(1, "db", inZone("c"))]))).toEqual([
      "c",
      "c",
      "c",
    ]);
  });

  test("keeps pods on one machine where two would be cheaper", () => {
    expect(plan([pods(4, "web", beside("db", HOST)), pods(1, "db")]).machines).toMatchObject([{ price: 0.37 }]);
  });

  test("lets the first of pods that select each other go anywhere", () => {
    expect(new Set(zonesOf(plan([pods(3, "web", { cpu: "8", ...beside("web", ZONE) })]))).size).toBe(1);
    expect(plan([pods(9, "web", beside("web", HOST))]).unplaced).toMatchObject([{ count: 1 }]);
  });

  test("is met by a DaemonSet", () => {
    expect(
      plan([pods(1, "web", beside("agent", HOST))], { daemonSets: [daemon("agent", small)] }).machines,
    ).toHaveLength(1);
  });
});

describe("host ports", () => {
  const using = (port) => ({ containers: [{ ports: [{ hostPort: 80, ...port }] }] });

  test.each([
    [{}, {}, 2],
    [{}, { hostIP: "10.0.0.1" }, 2],
    [{ hostIP: "10.0.0.1" }, { hostIP: "0.0.0.0" }, 2],
    [{ hostIP: "10.0.0.1" }, { hostIP: "10.0.0.2" }, 1],
    [{}, { protocol: "UDP" }, 1],
  ])("%j and %j need %i machines", (a, b, count) => {
    expect(plan([pods(1, "a", using(a)), pods(1, "b", using(b))]).machines).toHaveLength(count);
  });

  test("a DaemonSet's rule a pod out", () => {
    expect(obstacles(plan([pods(1, "web", using())], { daemonSets: [daemon("agent", using())] }))).toEqual([
      "HostPort: a DaemonSet takes host port 80/TCP on every new Node",
    ]);
  });
});

describe("preferences", () => {
  const preferring = (...zones) => ({
    affinity: {
      nodeAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: zones.map(([weight, zone]) => ({
          weight,
          preference: { matchExpressions: [{ key: ZONE, operator: "In", values: [zone] }] },
        })),
      },
    },
  });
  const softly = (kind, ...args) => ({
    affinity: {
      [kind]: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: term(...args) }] },
    },
  });

  test("the heaviest that can be met is kept", () => {
    const web = pods(1, "web", preferring([1, "b"], [100, "z"], [50, "c"]));
    expect(plan([web])).toMatchObject({ machines: [{ zone: "c" }], relaxed: [web.shape.hash] });
    expect(plan([pods(1, "web", preferring([1, "b"]))])).toMatchObject({ machines: [{ zone: "b" }], relaxed: [] });
  });

  test("are given up only by the pods that cannot have them", () => {
    const planned = plan([pods(5, "web", { ...small, ...softly("podAntiAffinity", "web", ZONE) })]);
    expect([zonesOf(planned), planned.unplaced]).toEqual([["a", "b", "c"], []]);
  });

  test("wait for the pods that they are about", () => {
    const planned = plan([
      pods(1, "web", { cpu: "8", ...softly("podAffinity", "db", ZONE) }),
      pods(1, "db", inZone("c")),
    ]);
    expect(zonesOf(planned)).toEqual(["c", "c"]);
  });

  test("buy nothing for a pod that a Node has room for", () => {
    expect(
      plan([pods(1, "web", preferring([1, "b"]))], { nodes: [node("n", "a", { allocatable: room(2) })] }).machines,
    ).toEqual([]);
  });

  test("a pool with a PreferNoSchedule taint is used only when no other will do", () => {
    const shy = pool({ name: "shy", weight: 1, taints: [{ key: "x", effect: "PreferNoSchedule" }] });
    const bought = (...pools) => plan([pods(1, "web")], { pools }).machines[0].pool;
    expect([bought(shy, pool()), bought(shy)]).toEqual(["general", "shy"]);
  });
});
