import assert from "node:assert/strict";
import { asDriverError, REACTIONS, type Reaction } from "../reactions.ts";
import { about, type Bench, type Check, errorOf } from "./bench.ts";
import type { Subject } from "./subject.ts";

type FaultName = keyof NonNullable<Subject["faults"]>;

/** `prepare` runs while the cloud is well, and returns what to check while it is not. */
const under =
  (name: FaultName, prepare: (bench: Bench) => Promise<() => Promise<unknown>>): Check =>
  async (bench) => {
    const fault = bench.subject.faults?.[name];
    if (!fault) return `the subject has no faults.${name}`;
    const check = await prepare(bench);
    const end = await fault();
    try {
      await check();
    } finally {
      await end();
    }
  };

const createFails = (name: FaultName, ...reactions: Reaction[]): Check =>
  under(name, async ({ own }) => {
    const request = await own.request();
    return async () => {
      const error = await errorOf(own.create(request));
      assert.ok(error, "createMachine did not fail");
      const codes = Object.entries(REACTIONS).flatMap(([code, reaction]) => (reactions.includes(reaction) ? code : []));
      assert.ok(codes.includes(error.code), `createMachine failed with ${error.code}, and not ${codes.join(" or ")}`);
    };
  });

/** Not knowing is not gone: each of these answers would make Drover give up an instance that runs. */
const nothingIsGone = (name: FaultName): Check =>
  under(name, async ({ driver, own }) => {
    const request = about(await own.launch());
    return async () => {
      const listed = await driver().listMachines({}, own.context).catch(asDriverError);
      assert.ok(!Array.isArray(listed) || listed.length > 0, "listMachines gave an empty list instead of an error");
      const seen = await own.status(request).catch(asDriverError);
      const said = "code" in seen ? seen.code : seen.state;
      assert.doesNotMatch(said, /NotFound|Stopped|Terminat/, "getMachineStatus took a failure for a death");
      const reply = await driver().deleteMachine(request, own.context).catch(asDriverError);
      assert.ok("code" in reply ? reply.code !== "NotFound" : !reply.gone, "deleteMachine took a failure for the end");
    };
  });

export const errorChecks: Record<string, Check> = {
  async "errors: an unknown instance is NotFound"({ driver, subject, own }) {
    const request = { providerID: subject.unknownProviderID };
    const error = await errorOf(own.status(request));
    assert.equal(error?.code, "NotFound", `getMachineStatus must throw NotFound, and not ${error?.code ?? "answer"}`);
    const refusal = await errorOf(driver().deleteMachine(request, own.context));
    // It may be new and not visible yet. Drover knows its age, and the driver does not.
    assert.equal(refusal?.code, "NotFound", `deleteMachine must throw NotFound, and not ${refusal?.code ?? "answer"}`);
  },
  "errors: a lack of capacity is ResourceExhausted": createFails("noCapacity", "NoCapacity"),
  "errors: a denial asks for a person": createFails("denied", "Refused"),
  "errors: a throttle is tried again": createFails("throttled", "Throttled", "Unclear"),
  "errors: an outage passes for no death": nothingIsGone("unreachable"),
  "errors: a denial passes for no death": nothingIsGone("denied"),

  async "errors: a lost reply is unclear, and its repeat makes nothing new"({ subject, own }) {
    if (!subject.faults?.lostReplies) return "the subject has no faults.lostReplies";
    const request = await own.request();
    const end = await subject.faults.lostReplies();
    const error = await errorOf(own.create(request));
    await end();
    const made = (await own.live(request.launchKey)).length;
    const isHonest = made === 0 || !error || REACTIONS[error.code] === "Unclear";
    assert.ok(isHonest, `createMachine made an instance, and said with ${error?.code} that it had done nothing`);
    await errorOf(own.create({ ...request, lastKnownState: error?.lastKnownState }));
    assert.equal((await own.live()).length, 1, "after a lost reply and a repeat there must be exactly one instance");
  },
};
