import { DriverError, z } from "kube-drover/driver";
import { conformanceChecks } from "kube-drover/testing";
import { describe, expect, it } from "vitest";
import { memoryCloud } from "./memory-driver.ts";

/** The suite over the driver in memory, with the members that `spoil` returns in place of the right ones. */
const checksOf = (spoil = () => ({}), more = {}) =>
  conformanceChecks(() => {
    let now = Date.UTC(2026, 0, 1);
    const cloud = memoryCloud(() => now);
    return {
      driver: () => ({ ...cloud.driver, ...spoil(cloud.driver, cloud) }),
      providerSpec: { size: "small" },
      unknownProviderID: "memory:///none",
      context: { now: () => now },
      wait: async (ms) => (now += ms),
      faults: cloud.faults,
      ...more,
    };
  });

const recoding = (method, from, to) => (right) => ({
  [method]: (...args) =>
    right[method](...args).catch((error) => Promise.reject(error.code === from ? new DriverError(to, "x") : error)),
});
const swallowing = (method, code, answer) => (right) => ({
  [method]: (...args) =>
    right[method](...args).catch((error) => (error.code === code ? answer : Promise.reject(error))),
});
const sizes = { cpu: 2000, memory: 2 ** 32, pods: 10 };
const offering = (change) => () => ({
  async listOfferings() {
    const labels = { "node.kubernetes.io/instance-type": "small" };
    const offerings = [{ zone: "a", capacityType: "OnDemand", price: 1 }];
    return { instanceTypes: [{ name: "small", labels, capacity: sizes, allocatable: {}, offerings, ...change() }] };
  },
});
const listing = (change) => (right) => ({
  listMachines: async (...args) => (await right.listMachines(...args)).map(change),
});
const asOwner = (method, field) => (right) => ({
  [method]: (request, context) =>
    right[method](request, {
      ...context,
      ...(field === "cluster" ? { cluster: { name: "conformance-a" } } : { installation: "conformance" }),
    }),
});
const deleting = (before) => (right, cloud) => ({
  deleteMachine: async (request, context) => (await before(request, cloud)) ?? right.deleteMachine(request, context),
});
const refuse = (message) => Promise.reject(new DriverError("FailedPrecondition", message));

/** For each check: how a driver is wrong, and what it is told. */
const wrongDrivers = [
  [
    "schema: an unknown",
    "drops unknown fields",
    /strictObject/,
    () => ({ specSchema: z.object({ size: z.string() }) }),
  ],
  [
    "create: the instance is listed",
    "lists no key",
    /launchKey/,
    listing((each) => ({ ...each, launchKey: undefined })),
  ],
  [
    "create: the instance is listed",
    "counts in seconds",
    /epoch milliseconds/,
    listing((each) => ({ ...each, launchedAt: each.launchedAt / 1000 })),
  ],
  [
    "create: a repeat makes",
    "ignores the key",
    /another instance/,
    (_, { make }) => ({ createMachine: async ({ launchKey }, context) => make(launchKey, context) }),
  ],
  [
    "create: a repeat makes",
    "remembers keys in its process",
    /another instance/,
    (_, { make }) => {
      const made = {};
      return { createMachine: async ({ launchKey }, context) => (made[launchKey] ??= make(launchKey, context)) };
    },
  ],
  [
    "create: twins",
    "looks, and then makes",
    /exactly one/,
    (right, { make }) => ({
      createMachine: async ({ launchKey }, context) =>
        (await right.listMachines({ launchKey }, context))[0] ?? make(launchKey, context),
    }),
  ],
  [
    "create: each key",
    "lists every key",
    /just what its launchKey/,
    (right) => ({ listMachines: (_, context) => right.listMachines({}, context) }),
  ],
  [
    "create: a repeat after the delete",
    "forgets a deleted instance's key",
    /made a new one/,
    (_, { servers, make }) => ({
      createMachine: async ({ launchKey }, context) =>
        servers.find((each) => each.launchKey === launchKey && each.state === "Running") ?? make(launchKey, context),
    }),
  ],
  [
    "create: a repeated batch",
    "ignores a batch's key",
    /more instances/,
    (_, { make }) => ({
      createMachines: async ({ launchKey }, context) => ({ instances: [0, 1].map(() => make(launchKey, context)) }),
    }),
  ],
  ["delete: gone means", "only says gone", /just the other/, deleting(() => ({ gone: true }))],
  ["delete: gone means", "never says gone", /did not say gone/, deleting(() => ({ gone: false }))],
  [
    "delete: a repeat",
    "refuses a deleted instance",
    /repeated delete failed/,
    deleting((_, { servers }) => (servers[0].state === "Terminated" ? refuse("already deleted") : undefined)),
  ],
  [
    "volumes",
    "claims every CSI volume",
    /others' volumes/,
    () => ({ getVolumeIDs: async ({ volumes }) => volumes.flatMap(({ csi }) => csi?.volumeHandle ?? []) }),
  ],
  ["errors: an unknown", "has no NotFound", /not Internal/, recoding("getMachineStatus", "NotFound", "Internal")],
  [
    "errors: an unknown",
    "calls the unseen gone",
    /not answer/,
    swallowing("deleteMachine", "NotFound", { gone: true }),
  ],
  ["errors: a lack", "hides it", /with Internal/, recoding("createMachine", "ResourceExhausted", "Internal")],
  ["errors: a denial asks", "hides it", /with Unknown/, recoding("createMachine", "PermissionDenied", "Unknown")],
  [
    "errors: a throttle",
    "blames the class",
    /with InvalidArg/,
    recoding("createMachine", "Aborted", "InvalidArgument"),
  ],
  ["errors: an outage", "lists nothing", /empty list/, swallowing("listMachines", "Unavailable", [])],
  ["errors: an outage", "finds nothing", /for a death/, recoding("getMachineStatus", "Unavailable", "NotFound")],
  [
    "errors: a denial passes",
    "says gone",
    /for the end/,
    swallowing("deleteMachine", "PermissionDenied", { gone: true }),
  ],
  ["errors: a lost reply", "denies its work", /done nothing/, recoding("createMachine", "Unavailable", "Aborted")],
  [
    "lastKnownState: it is text",
    "hands back an object",
    /must be text/,
    deleting(() => ({ gone: false, lastKnownState: { step: 1 } })),
  ],
  [
    "lastKnownState: it is text",
    "cannot read its own",
    /delete failed/,
    deleting(({ lastKnownState }) => (lastKnownState === "b" ? refuse("b?") : { gone: false, lastKnownState: "b" })),
  ],
  [
    "lastKnownState: an older one",
    "insists on the newest",
    /from its creation/,
    (right, { servers }) => ({
      async deleteMachine(request, context) {
        if (servers[0].state !== "Running" && request.lastKnownState !== "begun") return refuse("out of step");
        return { ...(await right.deleteMachine(request, context)), lastKnownState: "begun" };
      },
    }),
  ],
  ["lastKnownState: a listed", "lists none", /gave none/, listing((each) => ({ ...each, lastKnownState: undefined }))],
  [
    "lastKnownState: an instance can be",
    "needs it",
    /with no state/,
    deleting(({ lastKnownState }) => (lastKnownState ? undefined : refuse("which disk?"))),
  ],
  ["retain:", "records nothing", /as retained/, () => ({ retainMachine: async () => {} })],
  ["offerings: each", "counts cores", /millicores/, offering(() => ({ capacity: { ...sizes, cpu: 2 } }))],
  ["offerings: each", "leaves more than it has", /more pods/, offering(() => ({ allocatable: { pods: 11 } }))],
  ["offerings: the same", "wavers", /each difference/, offering(() => ({ allocatable: { pods: Math.random() } }))],
  ["offerings: a launch", "ignores the request", /not what was offered/, offering(() => ({}))],
  [
    "offerings: a list",
    "hides a throttle",
    /passed off/,
    (right) => ({
      listOfferings: (_, context) =>
        right.listMachines({}, context).then(offering(() => ({}))().listOfferings, () => ({ instanceTypes: [] })),
    }),
  ],
  ...["cluster", "installation"].flatMap((who) => [
    [`isolation: another ${who} does not`, "lists it", /as an orphan/, asOwner("listMachines", who)],
    [`isolation: another ${who} can neither`, "deletes it", /ended another/, asOwner("deleteMachine", who)],
    [`isolation: another ${who} can neither`, "reads it", /NotOwnedError/, asOwner("getMachineStatus", who)],
  ]),
];

describe("the conformance suite", () => {
  it("passes a right driver that has only the five methods and a schema", async () => {
    const results = await Promise.all(checksOf().map(({ run }) => run()));
    expect(results.flatMap(({ skipped }) => skipped ?? [])).toEqual([
      "the driver has no createMachines",
      "the driver has no retainMachine",
      ...Array(4).fill("the driver has no listOfferings"),
    ]);
  });

  it.each(wrongDrivers)("%s… fails a driver that %s", async (start, _, message, spoil) => {
    const [check, ...others] = checksOf(spoil).filter(({ name }) => name.startsWith(start));
    expect(others).toEqual([]);
    await expect(check.run()).rejects.toThrow(message);
  });

  it("has no check without a wrong driver above", () => {
    expect(checksOf().filter(({ name }) => !wrongDrivers.some(([start]) => name.startsWith(start)))).toEqual([]);
  });

  it("says which checks it skips for lack of a fault", async () => {
    const results = await Promise.all(checksOf(undefined, { faults: undefined }).map(({ run }) => run()));
    expect(results.filter(({ skipped }) => skipped?.includes("faults."))).toHaveLength(6);
  });

  it("leaves no instance behind, even when a check fails", async () => {
    const clouds = new Set();
    const spoil = (right, cloud) => clouds.add(cloud) && listing((each) => ({ ...each, launchKey: undefined }))(right);
    await Promise.allSettled(checksOf(spoil).map(({ run }) => run()));
    expect(new Set([...clouds].flatMap(({ servers }) => servers.map(({ state }) => state)))).toEqual(
      new Set(["Terminated"]),
    );
  });
});
