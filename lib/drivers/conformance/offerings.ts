import assert from "node:assert/strict";
import * as z from "zod";
import { LABEL } from "../../api/names.ts";
import { type InstanceType, instanceTypes } from "../../api/offerings.ts";
import type { CreateRequest, OfferingsReply } from "../contract.ts";
import type { Bench, Check } from "./bench.ts";

const NOT_IMPLEMENTED = "the driver has no listOfferings";

async function list({ driver, own }: Bench, { spec, resolved }: CreateRequest<unknown>, previous?: InstanceType[]) {
  const reply: OfferingsReply | undefined = await driver().listOfferings?.({ spec, resolved, previous }, own.context);
  return reply ?? assert.fail("listOfferings must return { instanceTypes }");
}

function checkType({ name, labels, capacity, allocatable, offerings }: InstanceType): void {
  assert.equal(labels[LABEL.instanceType], name, `${name} must have its name in the label ${LABEL.instanceType}`);
  for (const resource of ["cpu", "memory", "pods"]) assert.ok(capacity[resource], `${name} has no ${resource}`);
  assert.ok(Number(capacity.cpu) >= 100, `${name}: cpu is in millicores`);
  assert.ok(Number(capacity.memory) >= 2 ** 26, `${name}: memory is in bytes`);
  for (const [resource, amount] of Object.entries(allocatable)) {
    assert.ok(amount <= (capacity[resource] ?? 0), `${name} has more ${resource} allocatable than it has`);
  }
  const keys = offerings.map(({ zone, capacityType, reserved }) => `${zone} ${capacityType} ${Boolean(reserved)}`);
  assert.equal(new Set(keys).size, keys.length, `${name} has two offerings of one zone and kind of capacity`);
}

const checks: Record<string, (bench: Bench, request: CreateRequest<unknown>) => Promise<unknown>> = {
  async "offerings: each is well formed, and within what the class resolves to"(bench, request) {
    const { data, error } = instanceTypes.safeParse((await list(bench, request)).instanceTypes);
    assert.ok(data, error && z.prettifyError(error));
    assert.ok(data.length > 0, "there is none");
    assert.equal(new Set(data.map(({ name }) => name)).size, data.length, "an instance type is listed twice");
    const { zones, capacityTypes, instanceTypes: named } = request.resolved;
    for (const type of data) {
      checkType(type);
      assert.ok(!named?.length || named.includes(type.name), `the class does not allow ${type.name}`);
      for (const { zone, capacityType } of type.offerings) {
        assert.ok(zones?.includes(zone) ?? true, `the class cannot launch in ${zone}`);
        assert.ok(capacityTypes?.includes(capacityType) ?? true, `the class does not allow ${capacityType}`);
      }
    }
  },

  async "offerings: the same facts give the same list"(bench, request) {
    const first = await list(bench, request);
    const second = await list(bench, request, first.instanceTypes);
    assert.equal(JSON.stringify(second), JSON.stringify(first), "each difference is written to the cluster");
  },

  async "offerings: a launch of one gives that type, in that zone, of that kind of capacity"(bench, request) {
    const pools = (await list(bench, request)).instanceTypes.flatMap(({ name, offerings }) =>
      offerings.map(({ zone, capacityType, price }) => ({ price, pool: { instanceType: name, zone, capacityType } })),
    );
    // Not the cheapest, which a driver that ignores the request would choose too.
    const { pool } =
      pools
        .sort((a, b) => a.price - b.price)
        .slice(0, 8)
        .at(-1) ?? assert.fail("there is none");
    const wish = { instanceTypes: [pool.instanceType], zones: [pool.zone], capacityType: pool.capacityType };
    const { instanceType, zone, capacityType } = await bench.own.launch({ ...request, ...wish });
    assert.deepEqual({ instanceType, zone, capacityType }, pool, "the instance is not what was offered");
  },

  async "offerings: a list that cannot be read whole throws, or says so"(bench, request) {
    const { throttled } = bench.subject.faults ?? {};
    if (!throttled) return "the subject has no faults.throttled";
    const whole = await list(bench, request);
    const end = await throttled();
    const reply = await list(bench, request).catch(() => undefined);
    await end();
    if (reply && !reply.error) assert.deepEqual(reply, whole, "a part was passed off as the whole");
    return undefined;
  },
};

export const offeringsChecks: Record<string, Check> = Object.fromEntries(
  Object.entries(checks).map(([name, check]) => [
    name,
    async (bench: Bench) => (bench.driver().listOfferings ? check(bench, await bench.own.request()) : NOT_IMPLEMENTED),
  ]),
);
