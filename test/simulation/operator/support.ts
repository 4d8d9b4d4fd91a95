import { hasTags, identityTags } from "../../../lib/cli/instances.ts";
import { createKube } from "../../../lib/kube/client.ts";
import { home } from "../support/index.ts";

export const identity = { installation: "drover", cluster: "demo", kubernetesName: "demo", ...home };
export const workers = { kind: "MachineDeployment", name: "workers" };

export class Interrupted extends Error {}

/** An operator at a terminal. With `writes`, the command is killed once it has made that many. */
export function operate({ sim, cluster }, writes = Number.POSITIVE_INFINITY) {
  const server = cluster.api.transport();
  let left = writes;
  function write() {
    if (left-- <= 0) throw new Interrupted();
  }
  const transport = {
    ...server,
    async request(request) {
      if (request.method !== "GET") write();
      return server.request(request);
    },
  };
  const { namespace } = cluster;
  const connection = {
    kube: createKube({ transport, clock: sim.clock, namespace }),
    transport,
    namespace,
    clock: sim.clock,
  };

  // The simulated EC2 knows only the calls of Drover's functions, so the operator's change its records directly.
  const shown = () => sim.ec2.instances().map((instance) => ({ ...instance, tags: { ...instance.tags } }));
  const retag = async (ids, change) => {
    if (ids.length > 0) write();
    for (const id of ids) change(sim.ec2.instance(id).tags);
  };
  const hosts = {
    byIds: async (ids) => shown().filter(({ id }) => ids.includes(id)),
    owned: async () => shown().filter((host) => host.state !== "terminated" && hasTags(host, identityTags(identity))),
    tag: (ids, tags) => retag(ids, (own) => Object.assign(own, tags)),
    untag: (ids, keys) => retag(ids, (own) => keys.map((key) => delete own[key])),
  };
  return { connection, workload: connection, others: [], hosts, identity };
}

/** Lets time pass until a command has ended. */
export async function finish({ sim }, command) {
  let hasEnded = false;
  const mark = () => {
    hasEnded = true;
  };
  command.then(mark, mark);
  await sim.until(() => hasEnded, "2h");
  return command;
}

/** Whether the command was killed before its end. */
export const isCutShort = (world, command) =>
  finish(world, command).then(
    () => false,
    (error) => error instanceof Interrupted || Promise.reject(error),
  );

export const statesOf = ({ sim }) => sim.ec2.instances().map(({ state }) => state);
