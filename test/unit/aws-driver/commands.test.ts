import { expect, it } from "vitest";
import { NotOwnedError } from "../../../lib/drivers/contract.ts";
import { home } from "../../../sandbox/aws/index.ts";
import { setUp, tagsOf } from "./harness.ts";

async function withHost({
  owner = "demo",
  conduct = { ms: 5000, finish: () => ({ exitCode: 0, output: "ok" }) },
} = {}) {
  const { aws, clock, driver, context } = setUp({ emptyPages: true });
  const { id, providerID } = aws.ec2.launch(home, { tags: tagsOf(owner) });
  aws.commands.handle(() => conduct);
  await clock.run(5000);
  const command = { providerID, key: "one", program: { script: "true" }, variables: {}, timeoutSeconds: 60 };
  return {
    aws,
    clock,
    id,
    start: (more = {}) => driver.hostCommands.start({ ...command, ...more }, context),
    read: (started) => driver.hostCommands.read({ providerID, ...started }, context),
    find: (key, since = undefined) => driver.hostCommands.find({ providerID, key, since }, context),
  };
}

it("follows a command from unseen to its outcome, and finds it by its key", async () => {
  const { aws, clock, start, read, find } = await withHost();
  const since = clock.now();
  const first = await start({ variables: { A: "b=c" } });
  await expect(read(first)).rejects.toMatchObject({ code: "NotFound" });
  await clock.run(1000);
  expect((await read(first)).state).toBe("Running");
  const twin = await start();
  await clock.run(6000);

  for (const each of [first, twin]) expect(await read(each)).toEqual({ state: "Succeeded", exitCode: 0, output: "ok" });
  expect([await find("one", since), await find("two")]).toEqual([twin, undefined]);
  expect(aws.commands.runs()).toMatchObject([{ key: "one", script: "true", variables: { A: "b=c" } }]);
});

it("takes a wrapper that was killed for lost, not failed, and learns the outcome by starting again", async () => {
  const { aws, clock, id, start, read } = await withHost();
  const first = await start();
  await clock.run(1000);
  aws.commands.restartAgent(id);
  const second = await start();
  await clock.run(6000);
  expect([(await read(first)).state, (await read(second)).state]).toEqual(["Lost", "Succeeded"]);
});

it.each([
  ["terminate", 2000],
  ["stop", 220_000],
])("loses a command when EC2 does a %s", async (action, ms) => {
  const { aws, clock, id, start, read } = await withHost();
  const started = await start();
  await clock.run(1000);
  aws.ec2[action](id);
  await clock.run(ms);
  expect((await read(started)).state).toBe("Lost");
});

it.each([1, 3])("reads a document of %i steps", async (steps) => {
  const { aws, clock, start, read } = await withHost({ conduct: { finish: () => ({ exitCode: 7, output: "no" }) } });
  aws.commands.putDocument("Mine", { parameters: ["to"], steps });
  const started = await start({ program: { document: "Mine" }, variables: { to: "x" } });
  await clock.run(2000);
  expect(await read(started)).toEqual({ state: "Failed", exitCode: 7, output: "no" });
});

it.each([
  [{ key: "a b" }, /key/],
  [{ timeoutSeconds: 0 }, /timeout/],
  [{ timeoutSeconds: 200_000 }, /timeout/],
  [{ variables: { "A-B": "" } }, /A-B/],
  [{ program: { document: "Missing" } }, /InvalidDocument/],
  [{ program: { document: "Mine" }, variables: { to: "{{ssm:/a}}" } }, /reference/],
])("refuses %j", async (fields, message) => {
  const { start } = await withHost();
  await expect(start(fields)).rejects.toMatchObject({
    code: "InvalidArgument",
    message: expect.stringMatching(message),
  });
});

it("says when the agent is not registered", async () => {
  const { aws, id, start } = await withHost();
  aws.commands.disconnect(id);
  await expect(start()).rejects.toMatchObject({ code: "FailedPrecondition" });
});

it("keeps off another cluster's instance", async () => {
  const { aws, start, read, find } = await withHost({ owner: "other" });
  for (const call of [start, () => read({ commandId: "x" }), () => find("one")]) {
    await expect(call()).rejects.toBeInstanceOf(NotOwnedError);
  }
  expect(aws.state().calls.SendCommand).toBeUndefined();
});
