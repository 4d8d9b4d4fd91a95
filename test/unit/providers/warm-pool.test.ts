import { CONFORMANCE } from "kube-drover/testing";
import { expect, it } from "vitest";
import { about, benchOf } from "../../../lib/drivers/conformance/bench.ts";
import { warmPoolSubject } from "./subjects.ts";

async function poolOfOne(config = {}) {
  const subject = await warmPoolSubject(1, 1);
  const { own, driver } = benchOf({ ...subject, context: { ...subject.context, config } });
  const create = async (more) => own.create({ ...(await own.request()), ...more });
  return { ...subject, own, create, driver: driver(), instance: subject.pool[0] };
}

it("rests an instance between two Machines, and lets the first one's late delete do nothing to the second", async () => {
  const { own, create, driver, instance, wait } = await poolOfOne({ restSeconds: 120 });
  const first = await own.launch();
  await own.remove(about(first));
  await wait(100_000);
  await expect(create()).rejects.toMatchObject({ code: "ResourceExhausted" });
  await wait(20_000);
  const second = await own.launch();

  expect(second.providerID).toBe(first.providerID);
  expect(await driver.deleteMachine(about(first), own.context)).toEqual({ gone: true });
  expect([(await own.status(about(first))).state, instance.state]).toEqual(["Terminated", "running"]);
});

it("gives the last instance to one of two launches, and to none while a Machine holds it stopped", async () => {
  const { own, create, aws, instance } = await poolOfOne();
  const outcomes = await Promise.allSettled([create(), create()]);
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual([undefined, "ResourceExhausted"]);
  await own.live();
  aws.ec2.stop(instance.id);
  expect(await own.live()).toMatchObject([{ state: "Stopped" }]);
  await expect(create()).rejects.toMatchObject({ code: "ResourceExhausted" });
});

it("keeps a launch's key through a throttle, so that its claim is not lost", async () => {
  const { own, aws } = await poolOfOne();
  const request = await own.request();
  const end = aws.ec2.throttle({ actions: ["StartInstances"] });
  await expect(own.create(request)).rejects.toMatchObject({ code: "Unavailable" });
  expect(await own.live(request.launchKey)).toEqual([]);
  end();
  await own.launch(request);
});

it("keeps one claim for an instance, however often it is used", async () => {
  const { own, aws, wait } = await poolOfOne();
  const names = new Set();
  aws.onCall(({ action, input }) => {
    if (action === "PutParameter") names.add(input.Name);
    if (action === "DeleteParameter") names.delete(input.Name);
  });
  for (let turn = 0; turn < 3; turn++) {
    await own.remove(about(await own.launch()));
    await wait(300_000);
  }
  expect([...names]).toEqual([expect.stringMatching(`/${CONFORMANCE.clusters[0]}/i-\\w+/3$`)]);
});

it("honours a failure domain, and names a mistake in its config", async () => {
  const { create } = await poolOfOne();
  await expect(create({ zones: ["us-east-1c"] })).rejects.toMatchObject({ code: "ResourceExhausted" });
  const misspelt = await poolOfOne({ rest: 60 });
  await expect(misspelt.create()).rejects.toMatchObject({
    code: "FailedPrecondition",
    message: expect.stringContaining("rest"),
  });
});
