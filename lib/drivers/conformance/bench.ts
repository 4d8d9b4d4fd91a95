import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { instanceIdOf } from "../../api/names.ts";
import { completeDriver } from "../complete.ts";
import type { DriverContext } from "../context.ts";
import type { CreateRequest, Driver, DriverError, Instance, MachineRequest } from "../contract.ts";
import { asDriverError, REACTIONS } from "../reactions.ts";
import { CONFORMANCE, type Subject } from "./subject.ts";

/** How long an instance may take to stop or to start, on top of the driver's read lag. */
const PATIENCE_MS = 300_000;

/** The driver, acting for one cluster as Drover's loops would. */
export interface Tenant {
  context: DriverContext;
  request(): Promise<CreateRequest<unknown>>;
  /** One call. */
  create(request: CreateRequest<unknown>): Promise<Instance>;
  /** Creates an instance, and waits until reads show it running. */
  launch(request?: CreateRequest<unknown>): Promise<Instance>;
  status(request: MachineRequest): Promise<Instance>;
  /** Those that are not terminated, once every read has had the time to catch up. */
  live(launchKey?: string): Promise<Instance[]>;
  /** Deletes until the instance is gone. With `forgetful`, no state that is handed back is stored. */
  remove(request: MachineRequest, options?: { forgetful?: boolean }): Promise<void>;
}

export interface Bench {
  subject: Subject;
  driver(): Driver;
  own: Tenant;
  otherCluster: Tenant;
  otherInstallation: Tenant;
}

export type Check = (bench: Bench) => Promise<unknown>;

export const idsOf = (instances: Instance[]): string[] =>
  instances.map(({ providerID }) => instanceIdOf(providerID)).sort();

/** What Drover would say of an instance that it was given. */
export const about = ({ providerID, lastKnownState }: Instance): MachineRequest => ({ providerID, lastKnownState });

/** The error of a call, or nothing if it succeeds. */
export const errorOf = (call: Promise<unknown>): Promise<DriverError | undefined> =>
  call.then(() => undefined, asDriverError);

const mayPass = ({ code }: DriverError): boolean => ["Unclear", "Throttled"].includes(REACTIONS[code]);

function contextOf(subject: Subject, provider: string, installation: string, name: string): DriverContext {
  const ignore = (): void => undefined;
  return {
    installation,
    cluster: {
      version: 1,
      account: "000000000000",
      region: "us-east-1",
      access: { roleArn: "" },
      namespace: "drover",
      providers: [{ name: provider, roleArn: "" }],
      loops: ["*"],
      paused: false,
      ...subject.cluster,
      name,
    },
    config: {},
    secret: async () => undefined,
    now: Date.now,
    signal: new AbortController().signal,
    log: { debug: ignore, info: ignore, warn: ignore, error: ignore },
    ...subject.context,
  };
}

function tenantOf(subject: Subject, driver: () => Driver, installation: string, cluster: string): Tenant {
  const { name, readLagSeconds, specSchema } = driver();
  const context = contextOf(subject, name, installation, cluster);
  const wait = subject.wait ?? setTimeout;

  /** Asks until there is an answer. As in the loops, an error that may pass, or an early NotFound, is asked past. */
  async function until<T>(what: string, ask: () => Promise<T | undefined | false>): Promise<T> {
    let last = "";
    for (let waited = 0, pause = 50; waited <= readLagSeconds * 1000 + PATIENCE_MS; waited += pause) {
      const answer = await ask().catch((thrown: unknown) => {
        const error = asDriverError(thrown);
        if (thrown instanceof assert.AssertionError || !(mayPass(error) || error.code === "NotFound")) throw thrown;
        last = `; its last error was ${error.code}: ${error.message}`;
        return undefined;
      });
      if (answer) return answer;
      pause = Math.min(pause * 2, 15_000);
      await wait(pause);
    }
    return assert.fail(`${what} within the read lag and five minutes${last}`);
  }

  const tenant: Tenant = {
    context,
    async request() {
      const spec = specSchema.parse(subject.providerSpec);
      const { bootstrapType, kubernetesVersion = "v1.34.1" } = subject;
      const request = { spec, bootstrapType, kubernetesVersion: async () => kubernetesVersion };
      return { launchKey: randomUUID(), spec, resolved: (await driver().resolveClass?.(request, context)) ?? {} };
    },
    create: (request) => driver().createMachine(request, context),
    status: (request) => driver().getMachineStatus(request, context),
    async launch(request) {
      const instance = await tenant.create(request ?? (await tenant.request()));
      const runs = async (): Promise<boolean> => (await tenant.status(about(instance))).state === "Running";
      await until("getMachineStatus did not show a new instance Running", runs);
      return instance;
    },
    async live(launchKey) {
      await wait(readLagSeconds * 1000);
      const listed = await driver().listMachines({ launchKey }, context);
      return listed.filter(({ state }) => !state.startsWith("Terminat"));
    },
    async remove({ providerID, lastKnownState: first }, { forgetful } = {}) {
      let lastKnownState = first;
      const store = (reply: { lastKnownState?: string }): void => {
        assert.match(typeof reply.lastKnownState, /string|undefined/, "lastKnownState must be text");
        if (!forgetful) lastKnownState = reply.lastKnownState ?? lastKnownState;
      };
      await until("deleteMachine did not say gone", async () => {
        try {
          const reply = await driver().deleteMachine({ providerID, lastKnownState }, context);
          store(reply);
          return reply.gone;
        } catch (thrown) {
          store(asDriverError(thrown));
          if (asDriverError(thrown).code !== "NotFound") throw thrown;
          // Drover takes this for the end too, once the instance is old enough to be seen.
          return true;
        }
      });
    },
  };
  return tenant;
}

export function benchOf(subject: Subject): Bench {
  const driver = (): Driver => {
    const written = subject.driver();
    return completeDriver(written, written.name ?? "conformance");
  };
  const { installation, otherInstallation, clusters } = CONFORMANCE;
  return {
    subject,
    driver,
    own: tenantOf(subject, driver, installation, clusters[0]),
    otherCluster: tenantOf(subject, driver, installation, clusters[1]),
    otherInstallation: tenantOf(subject, driver, otherInstallation, clusters[0]),
  };
}
