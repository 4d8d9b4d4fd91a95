import { describe, expect, test } from "vitest";
import { leastSavingOf, loadAfter, restartCostOf, steadyAt } from "../../../lib/disruption/consolidation/saving.ts";
import { withPriceRanges } from "../../../lib/model/class/price-ranges.ts";
import { stillFit } from "../../../lib/scheduling/moves/drains.ts";
import { findMoves } from "../../../lib/scheduling/moves/search.ts";
import { daemon, HOST, node, pod, pods, pool, required, spread, TYPES, term, type, ZONE } from "./support.ts";

const [SMALL, MEDIUM, LARGE] = TYPES;

/** A machine of this type with these pods. */
const machine = (of, ...own) => ({ of, own });
const inZone = (zone, one) => ({ ...one, zone });
const staying = (one) => ({ ...one, stays: true });

function inputOf(machines, { types = TYPES, share = 0.1, ...more } = {}) {
  const named = machines.map((each, i) => ({ ...each, name: `m${i}`, price: each.of.offerings[0].price }));
  return {
    nodes: named.map(({ name, zone = "a", of, own }) =>
      node(name, zone, { pods: own, allocatable: of.allocatable, pool: "general" }),
    ),
    daemonSets: [],
    pools: [pool({ instanceTypes: types, ...more.pool })],
    candidates: named
      .filter(({ stays }) => !stays)
      .map(({ name, price, own, of, spotPools }) => ({
        ...{ name, price, spotPools, pool: "general", leastSaving: share * price },
        restarts: own.reduce((sum, { count }) => sum + count, 0),
        counted: of.capacity,
      })),
    empty: {},
    enough: 10,
    ...more.input,
  };
}

const told = (machines, options) =>
  findMoves(inputOf(machines, options)).moves.map(
    ({ removes, buys }) => `${removes.toSorted()} > ${buys.map(({ instanceTypes }) => instanceTypes[0].name).sort()}`,
  );

describe("a move", () => {
  const ARM = type("arm", 4, 8, 0.14, { labels: { "kubernetes.io/arch": "arm64" } });
  const [CPU, MEMORY] = [type("cpu", 4, 2, 0.1), type("memory", 1, 30, 0.1)];
  const BOTH = type("both", 8, 64, 0.5);
  const lopsided = (name) => [
    pods(1, `${name}-cpu`, { cpu: 3 }),
    pods(1, `${name}-memory`, { cpu: "500m", memory: "25Gi" }),
  ];

  test.for([
    ["removes a machine", [machine(MEDIUM, pods(1, "a")), staying(machine(MEDIUM, pods(2, "b")))], {}, ["m0 > "]],
    ["shrinks one", [machine(LARGE, pods(3, "a"))], {}, ["m0 > medium"]],
    ["changes the architecture", [machine(MEDIUM, pods(4, "a"))], { types: [...TYPES, ARM] }, ["m0 > arm"]],
    ["splits one", [machine(BOTH, ...lopsided("a"))], { types: [CPU, MEMORY, BOTH] }, ["m0 > cpu,memory"]],
    [
      "merges several",
      [0, 1, 2].map((i) => machine(SMALL, pods(1, `a${i}`, { cpu: "1200m" }))),
      {},
      ["m0,m1,m2 > medium"],
    ],
  ])("%s", ([, machines, options, expected]) => expect(told(machines, options)).toEqual(expected));

  test("repacks several into several, where neither alone would pay", () => {
    const [mixed, cpu, memory] = [type("mixed", 3, 15, 0.2), type("cpu", 4, 2, 0.15), type("memory", 2, 28, 0.15)];
    const half = (name) =>
      machine(mixed, pods(1, `${name}-cpu`, { cpu: 2 }), pods(1, `${name}-memory`, { memory: "14Gi" }));
    expect(told([half("a"), half("b")], { types: [mixed, cpu, memory] })).toEqual(["m0,m1 > cpu,memory"]);
  });

  test("says what it saves, and must save the least", () => {
    const machines = [machine(LARGE, pods(3, "a"))];
    expect(findMoves(inputOf(machines)).moves[0].saving).toBeCloseTo(0.18);
    expect([0.48, 0.49].map((share) => told(machines, { share }).length)).toEqual([1, 0]);
    expect(told([machine(MEDIUM, pods(4, "a"))], { share: 0 })).toEqual([]);
  });

  test("takes a free place in a reservation, whatever its list price", () => {
    const reserved = { ...LARGE, offerings: [{ zone: "b", capacityType: "OnDemand", price: 0.37, reserved: 1 }] };
    const { moves } = findMoves(inputOf([machine(SMALL, pods(2, "a"))], { types: [SMALL, reserved] }));
    expect(moves).toMatchObject([{ buys: [{ isReserved: true, zone: "b" }], saving: expect.closeTo(0.1, 4) }]);
  });

  test("may use the limit that it frees, and no more", () => {
    const atLimit = { pool: { limits: { cpu: 0 } } };
    const bargain = type("bargain", 16, 32, 0.05);
    expect(told([machine(LARGE, pods(3, "a"))], { ...atLimit, types: [...TYPES, bargain] })).toEqual(["m0 > medium"]);
  });
});

describe("no move", () => {
  const apart = required("podAntiAffinity", term("a", HOST));
  const liking = {
    affinity: {
      podAntiAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: term("a", HOST) }],
      },
    },
  };
  const two = (options, zone = "a") => [
    machine(SMALL, pods(1, "a", options)),
    inZone(zone, machine(SMALL, pods(1, "a", options))),
  ];

  test("(two such machines are merged if nothing forbids it)", () => expect(told(two({}, "b"))).toEqual(["m0 > "]));

  test.for([
    ["breaks an anti-affinity", two(apart)],
    ["gives up a preference that is met", two(liking)],
    ["empties a zone that pods spread over", two(spread("a", ZONE), "b")],
  ])("%s", ([, machines]) => expect(told(machines)).toEqual([]));

  test("takes the headroom", () => {
    const headroom = [{ requests: { cpu: 2000 }, count: 2 }];
    expect(told([machine(LARGE, pods(1, "a"))], { pool: { headroom } })).toEqual(["m0 > medium,small"]);
    expect(told([machine(LARGE, pods(3, "a"))], { pool: { headroom } })).toEqual([]);
  });

  test("keeps the headroom only if the scheduler picks the Node that it was expected to", () => {
    const [roomy, tight] = [type("roomy", 2, 16, 0.1), type("tight", 2, 3, 0.05)];
    const own = pods(1, "a", { cpu: "200m", memory: "3Gi" });
    const others = [staying(machine(roomy, pods(1, "b", { cpu: "1300m", memory: "6Gi" }))), staying(machine(tight))];
    const given = (count) => ({
      types: [tight],
      pool: { headroom: [{ requests: { cpu: 500, memory: 2 ** 30 }, count }] },
    });
    expect(told([machine(tight, own), ...others], given(2))).toEqual([]);
    expect(told([machine(tight, own), ...others], given(1))).toEqual(["m0 > "]);
  });

  test("keeps the headroom only if a small pod goes to a Node that is not the pool's", () => {
    const input = inputOf([machine(MEDIUM, pods(3, "a", { cpu: "400m" })), staying(machine(MEDIUM))], {
      types: [MEDIUM],
      pool: { headroom: [{ requests: { cpu: 1500 }, count: 2 }] },
    });
    input.nodes.unshift(node("other", "a", { allocatable: LARGE.allocatable }));
    expect(findMoves(input).moves).toEqual([]);
  });

  test("forgets the DaemonSets of a successor", () => {
    expect(told([machine(LARGE, pods(4, "a"))], { input: { daemonSets: [daemon("logs")] } })).toEqual([
      "m0 > medium,small",
    ]);
  });

  test("counts on gaps that the scheduler would fill with other pods", () => {
    // The small pod goes to the emptier Node, and then the large one has no place.
    const gaps = [staying(machine(MEDIUM, pods(1, "x"))), staying(machine(MEDIUM, pods(3, "y")))];
    const machines = [machine(MEDIUM, pods(1, "small"), pods(1, "large", { cpu: 3 })), ...gaps];
    expect(told(machines, { types: [MEDIUM] })).toEqual([]);
  });

  test("counts on a machine that is to go for being empty", () => {
    const machines = [machine(SMALL, pods(1, "a")), staying(machine(LARGE))];
    expect(told(machines, { input: { empty: { m1: 0.37 } } })).toEqual([]);
  });

  describe("of spot", () => {
    const spot = (name, price) => type(name, 2, 4, price, { capacityType: "Spot", zones: ["a"] });
    const dear = { ...machine(spot("dear", 0.1), pods(2, "a")), spotPools: 4 };
    const four = ["w", "x", "y", "z"].map((name) => spot(name, 0.05));

    test("is made into fewer pools than it had", () => {
      expect(told([dear], { types: four })).toEqual(["m0 > w"]);
      expect(told([dear], { types: four.slice(1) })).toEqual([]);
    });

    test("is made into a pool that was reclaimed", () => {
      const { moves } = findMoves(
        inputOf([dear], { types: [spot("lost", 0.049), ...four], pool: { empty: [{ instanceType: "lost" }] } }),
      );
      expect(moves[0].buys[0].instanceTypes.map(({ name }) => name)).toEqual(["w", "x", "y", "z"]);
    });
  });
});

test("moves that are made together count on no room twice", () => {
  const machines = [0, 1].map((i) => machine(MEDIUM, pods(1, `a${i}`, { cpu: 3 })));
  expect(told([...machines, staying(machine(MEDIUM, pods(1, "b")))])).toEqual(["m0 > "]);
});

test("a search that runs out of effort goes on where it stopped, and so reaches a move behind many that only seem to pay", () => {
  const odd = type("odd", 6, 12, 0.29);
  // Each is worth less than it costs by any bound, and no machine of the right size exists.
  const decoys = Array.from({ length: 24 }, (_, i) =>
    machine(
      odd,
      pods(2, `d${i}`, {
        cpu: "2100m",
        ...required("podAntiAffinity", {
          topologyKey: HOST,
          labelSelector: { matchExpressions: [{ key: "app", operator: "NotIn", values: [`d${i}`] }] },
        }),
      }),
    ),
  );
  const input = inputOf([...decoys, machine(type("dear", 2, 4, 0.105), pods(4, "a", { cpu: "500m" }))], {
    share: 0.01,
    types: [SMALL, odd, type("bulk", 3, 6, 0.146)],
  });
  const results = [findMoves(input)];
  while (results.at(-1).next !== undefined) results.push(findMoves({ ...input, from: results.at(-1).next }));
  expect(results.length).toBeGreaterThan(1);
  expect(results.at(-1).moves.map(({ removes }) => removes.includes("m24"))).toEqual([true]);
});

test("the last look sees that pods no longer fit", () => {
  const fits = (others) =>
    stillFit(inputOf([machine(MEDIUM, pods(2, "a")), machine(MEDIUM, pods(others, "b"))]), new Set(["m0"]));
  expect([fits(2), fits(3)]).toEqual([true, false]);
});

test("many pods, a high priority and a deletion cost each raise what a move must save", () => {
  const costOf = (priority, cost) =>
    restartCostOf(
      pod("a", { priority, metadata: { annotations: { "controller.kubernetes.io/pod-deletion-cost": cost } } }),
    );
  expect([costOf(0, "0"), costOf(999, "junk"), costOf(0, "999"), costOf(0, "-999"), costOf(999, "999")]).toEqual([
    1, 2, 2, 0.5, 4,
  ]);
  const least = [leastSavingOf(0.1, 0.2, 10, 10), leastSavingOf(0.1, 0.2, 100, 100), leastSavingOf(0.1, 0.2, 20, 10)];
  expect(least).toEqual([0.02, 0.05, 0.025].map((each) => expect.closeTo(each, 6)));
});

test.for([
  [[], 5, 20],
  [[2, 2, 2], 5, 20],
  [[120], 5, 20],
  [[120, 2, 50, 2], 5, 50],
  [[50, 120, 70], 5, 70],
  [[300, 300], 5, 180],
  [[120, 120], 0, 0],
  [[120, 120, 360, 120], 5, 20],
])("after pauses of %j minutes and with an `after` of %i, load is steady in %i", ([pauses, after, expected]) => {
  const MINUTE = 60_000;
  const load = pauses.reduce(
    (before, pause) => loadAfter(before, { cpu: 1.03 * before.cpu, memory: 1 }, before.since + pause * MINUTE),
    loadAfter(undefined, { cpu: 1000, memory: 1 }, 0),
  );
  const nearly = loadAfter(load, { cpu: 1.01 * load.cpu, memory: 1 }, load.since + MINUTE);
  expect((steadyAt(nearly, after * MINUTE) - load.since) / MINUTE).toBe(expected);
});

test("a spot price keeps the range that it has had, and that fades", () => {
  const HOUR = 3_600_000;
  const at = (price) => [type("a", 2, 4, price, { capacityType: "Spot", zones: ["a"] })];
  const fallen = withPriceRanges(at(0.06), at(0.1), 0);
  const rangeAfter = (hours) => withPriceRanges(at(0.06), fallen, hours * HOUR)[0].offerings[0].recent;
  expect([0.5, 12].map(rangeAfter)).toEqual([
    { low: 0.06, high: 0.1, at: 0 },
    { low: 0.06, high: 0.08, at: 12 * HOUR },
  ]);
  expect(rangeAfter(96)).toBeUndefined();
});
