import fc from "fast-check";
import { expect, test } from "vitest";
import { objectionTo } from "../../../lib/loops/etcd/quorum.ts";
import { absorb } from "../../../lib/loops/etcd/results.ts";
import { domainsOf } from "../../../lib/model/control-plane/domains.ts";
import { withMachines } from "../../../lib/model/control-plane/membership.ts";
import { seatsOf } from "../../../lib/model/control-plane/seats.ts";
import { spread } from "../../../lib/model/control-plane/spread.ts";
import { revisionOf } from "../../../lib/model/control-plane/template.ts";

test.each([
  ["ab", "abc", "aba"],
  ["abc", "bbc", "bac"],
  ["abc", "cbacc", "cbaac"],
  ["abcd", "bcd", "bcd"],
  ["abc", "-c-", "acb"],
])("over the zones %s, machines in %s belong in %s", (zones, current, wanted) => {
  expect(spread([...zones], [...current]).join("")).toBe(wanted);
});

test("moving misplaced machines one at a time ends evenly spread, and moves none twice", () => {
  const zone = fc.constantFrom(..."abcde");
  const machines = fc.constantFrom(3, 5).chain((size) => fc.array(zone, { minLength: size, maxLength: size }));
  fc.assert(
    fc.property(fc.uniqueArray(zone, { minLength: 1 }), machines, (zones, current) => {
      const moved = new Set();
      for (;;) {
        const wanted = spread(zones, current);
        const index = wanted.findIndex((each, i) => each !== current[i]);
        if (index < 0) break;
        expect(moved).not.toContain(index);
        moved.add(index);
        current[index] = wanted[index];
      }
      const loads = zones.map((each) => current.filter((other) => other === each).length);
      expect(Math.max(...loads) - Math.min(...loads)).toBeLessThanOrEqual(1);
    }),
    { numRuns: 500 },
  );
});

const machine = (name, { metadata, status } = {}) => ({
  metadata: { name, uid: name, ...metadata },
  spec: {},
  status: { ...status },
});

test("an index comes from the label, else from the name, else is the lowest free one", () => {
  const labels = { "drover.io/control-plane-index": "4" };
  const machines = [machine("plain"), machine("master-0"), machine("master-1", { metadata: { labels } })];
  const seats = seatsOf(machines, 5, [{ key: "only" }]);
  expect(seats.map(({ live }) => live[0]?.metadata.name)).toEqual([
    "master-0",
    "plain",
    undefined,
    undefined,
    "master-1",
  ]);
});

test("what is stored on Machines stays the same from release to release, or an upgrade of Drover would roll them", () => {
  const template = { metadata: {}, spec: { failureDomain: "us-east-1a" } };
  const set = { spec: { template: { machines_v1_drover_io: template } } };
  const snapshot = { provider: "aws", providerSpec: { image: "ssm:/a" }, resolved: { image: { id: "ami-1" } } };
  expect([revisionOf({ set }, snapshot), domainsOf(template)[0].key]).toMatchInlineSnapshot(`
    [
      "25f4f20886",
      "ca693fb26d",
    ]
  `);
});

// H is a healthy voter, u an unhealthy one, l a learner. The first is to be removed.
test.each([
  ["HHHH", 3, true],
  ["HHH", 3, false],
  ["HHHu", 3, false],
  ["uHH", 0, true],
  ["HuH", 0, false],
  ["uuH", 0, false],
  ["uuHHH", 0, true],
  ["lHHH", 0, true],
  ["uHHl", 0, false],
])("of the members %s, with a floor of %i, the first may go: %s", (letters, floor, isSafe) => {
  const members = [...letters].map((letter, id) => ({
    id: String(id),
    peerURLs: [],
    isLearner: letter === "l",
    unhealthySince: letter === "H" ? undefined : "2026-01-01T00:00:00Z",
  }));
  expect(objectionTo({ members, target: members[0], floor, doomed: [] }) === undefined).toBe(isSafe);
});

test("an address that has come back is the dead machine's until the joiner's join begins", () => {
  const dead = machine("dead", {
    status: { addresses: [{ address: "fd00::1" }], interruption: { kind: "Terminated" } },
  });
  const joiner = machine("new", { metadata: { annotations: { "drover.io/etcd-join": "waiting" } } });
  const etcd = { joiner: { uid: "new", addresses: ["fd00::1"] } };
  const ownerIn = (status) =>
    withMachines([{ peerURLs: ["https://[fd00::1]:2380"] }], [joiner, dead], status)[0].machine;
  expect([ownerIn(etcd), ownerIn({ ...etcd, operation: { uid: "new", machine: "new" } })]).toEqual(["dead", "new"]);
});

test("ids keep all their 64 bits, and a list that is cut short is no list", () => {
  const line = "drover-member ffffffffffffffc1 voter healthy leader https://10.0.0.1:2380 a\n";
  const after = (output) => absorb({}, { action: "observe" }, { hasSucceeded: true, output }, [], 0);
  expect(after(`${line}drover-members 1\n`).members).toMatchObject([{ id: "ffffffffffffffc1", isLeader: true }]);
  expect(after(`${line}drover-members 3\n`)).toMatchObject({ problem: { reason: "EtcdUnobservable" } });
});
