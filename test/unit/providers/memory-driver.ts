import { DriverError, instanceIdOf, NotOwnedError, z } from "kube-drover/driver";

/** A cloud in memory, and a correct driver for it that has only the five methods and a schema. */
export function memoryCloud(now) {
  const servers = [];
  const troubles = new Set();
  const ownerOf = ({ installation, cluster }) => `${installation}/${cluster.name}`;

  async function reach() {
    await null;
    if (troubles.has("denied")) throw new DriverError("PermissionDenied", "denied");
    if (troubles.has("throttled")) throw new DriverError("Aborted", "slow down");
    if (troubles.has("unreachable")) throw new DriverError("Unavailable", "no answer");
  }
  async function find({ providerID }, context) {
    await reach();
    const server = servers.find((each) => instanceIdOf(each.providerID) === instanceIdOf(providerID));
    if (!server) throw new DriverError("NotFound", "no such server");
    if (server.owner !== ownerOf(context)) throw new NotOwnedError("not yours");
    return server;
  }
  function make(launchKey, context) {
    const providerID = `memory:///s-${servers.length}`;
    const server = { providerID, launchKey, owner: ownerOf(context), state: "Running", launchedAt: now() };
    servers.push({ ...server, lastKnownState: `disk of ${providerID}` });
    return { ...servers.at(-1) };
  }

  const driver = {
    specSchema: z.strictObject({ size: z.string() }),
    async createMachine({ launchKey }, context) {
      await reach();
      if (troubles.has("noCapacity")) throw new DriverError("ResourceExhausted", "sold out");
      const server = servers.find((each) => each.launchKey === launchKey) ?? make(launchKey, context);
      if (troubles.has("lostReplies")) throw new DriverError("Unavailable", "connection reset");
      return { ...server };
    },
    async deleteMachine(request, context) {
      const server = await find(request, context);
      server.state = server.state === "Running" ? "Terminating" : "Terminated";
      return { gone: server.state === "Terminated" };
    },
    getMachineStatus: async (request, context) => ({ ...(await find(request, context)) }),
    async listMachines({ launchKey }, context) {
      await reach();
      const own = servers.filter(({ owner }) => owner === ownerOf(context));
      return own.filter((each) => (launchKey ?? each.launchKey) === each.launchKey).map((each) => ({ ...each }));
    },
    getVolumeIDs: async () => [],
  };
  const fault = (name) => () => troubles.add(name) && (() => troubles.delete(name));
  const names = ["noCapacity", "denied", "throttled", "unreachable", "lostReplies"];
  return { driver, servers, make, faults: Object.fromEntries(names.map((name) => [name, fault(name)])) };
}
