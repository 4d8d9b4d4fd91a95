import { expect, test } from "vitest";
import { playScenario } from "../../../sandbox/simulation/crashes.ts";
import { scenarios } from "../../../sandbox/simulation/topics/index.ts";

const TWO_POOLS = scenarios["one pod for two pools"];

/** Changes the API server's answers to the core's calls whose label has this text. */
const answering = (text, change) => ({
  prepare: (sim) =>
    sim.intercept(async ({ label, invocation }, proceed) => {
      const reply = await proceed();
      return invocation.functionName === "core" && label.includes(text) ? change(reply) : reply;
    }),
});

test.each([
  ["its claim", 0, /leases/],
  ["its purchase", 1, /machinesets.*status/],
  ["its Machine", 2, /machines$/],
])("a twin that chooses another pool while a step writes %s buys no second machine", async (_, write, place) => {
  const { writes } = await playScenario(TWO_POOLS, { side: "twin", write });
  expect(writes[write]).toMatch(place);
});

test("with the conflict on the Lease hidden, buying twice is caught", async () => {
  const metadata = {
    name: "drover-provision",
    uid: "1",
    resourceVersion: "1",
    creationTimestamp: "2026-01-05T00:00:00Z",
  };
  const hidden = answering("/leases", (reply) =>
    reply.status === 409 ? { status: 200, body: JSON.stringify({ metadata }) } : reply,
  );
  await expect(playScenario(TWO_POOLS, { side: "twin", write: 0 }, hidden)).rejects.toThrow(/^buying twice/);
});

test("with a pool's limits hidden, passing them is caught", async () => {
  const hidden = answering("/machinepools", (reply) => ({
    ...reply,
    body: reply.body.replaceAll('"limits":{"cpu":4}', '"limits":{}'),
  }));
  await expect(playScenario(scenarios["pods fill a pool to its limit"], undefined, hidden)).rejects.toThrow(/^limits/);
});
