import {
  type CreateRequest,
  DriverError,
  type Instance,
  instanceIdOf,
  type MachineRequest,
  NotOwnedError,
  type ProviderDriver,
  z,
} from "kube-drover/driver";
import type { Session } from "./aws.ts";
import { type Claim, readClaims, release, tryClaim } from "./claims.ts";
import { findInstance, listMembers, type Member, start, stop } from "./instances.ts";

const READ_LAG_MS = 300_000;
/** Longer than a step runs: by then no late twin of the launch can start the instance again. */
const MIN_TURN_MS = 30_000;

const specSchema = z.strictObject({ pool: z.string().regex(/^[\w.-]{1,63}$/, "use letters, digits, _ . and -") });
type Spec = z.infer<typeof specSchema>;

/** An instance keeps its providerID from turn to turn, so it rests until the last Machine and its Node are gone. */
const configSchema = z.strictObject({ restSeconds: z.number().min(60).default(300) });

const ebsVolume = z.object({ csi: z.object({ driver: z.literal("ebs.csi.aws.com"), volumeHandle: z.string() }) });

const STATES: Record<string, Instance["state"]> = {
  running: "Running",
  stopping: "Stopped",
  stopped: "Stopped",
  "shutting-down": "Terminating",
  terminated: "Terminated",
};

const isGone = ({ state }: Member): boolean => state === "terminated" || state === "shutting-down";
const hasStarted = (member: Member, claim: Claim): boolean => member.startedAt > claim.lastStart;

/** Until a start shows, `stopped` may be an old read, and must not pass for the machine's death. */
const isVisible = (member: Member, claim: Claim, now: number): boolean =>
  hasStarted(member, claim) || isGone(member) || now > claim.claimedAt + 2 * READ_LAG_MS;

/** To Drover a machine is one turn of an instance, which `lastKnownState` names. It is over once it is released. */
function machineOf(member: Member, claim: Claim | undefined): Instance {
  const isHeld = claim !== undefined && claim.releasedAt === undefined;
  return {
    providerID: `aws:///${member.zone}/${member.id}`,
    state: isHeld ? (STATES[member.state] ?? "Pending") : "Terminated",
    launchKey: claim?.launchKey,
    launchedAt: claim?.claimedAt ?? member.startedAt,
    zone: member.zone,
    instanceType: member.type,
    lastKnownState: claim && String(claim.turn),
  };
}

/** The instance, and the claim that the request is about. There is none if that turn is over. */
async function lookUp(session: Session, request: MachineRequest): Promise<{ member: Member; claim?: Claim }> {
  const id = instanceIdOf(request.providerID);
  const member = await findInstance(session, id);
  if (!member) throw new DriverError("NotFound", `EC2 shows no instance ${id}`);
  // A terminated instance may have lost its tags.
  if (isGone(member) && !member.isOurs) return { member };
  if (!member.isOurs) throw new NotOwnedError(`${id} is in no warm pool of the cluster ${session.cluster.name}`);

  const claim = (await readClaims(session, id)).get(id);
  const turn = Number(request.lastKnownState ?? claim?.turn);
  if (claim && (claim.turn > turn || (claim.turn === turn && claim.releasedAt !== undefined))) return { member };
  if (claim?.turn === turn && isVisible(member, claim, session.now())) return { member, claim };
  throw new DriverError("NotFound", `${id} is not seen to be claimed and started`);
}

/** Those that have been free longest come first. So every call with one key tries the same order, and meets its twin. */
async function claimOne(session: Session, request: CreateRequest<Spec>): Promise<{ member: Member; claim: Claim }> {
  const { launchKey, spec, zones } = request;
  const { data: config, error } = configSchema.safeParse(session.config);
  if (!config) throw new DriverError("FailedPrecondition", `the provider's config: ${z.prettifyError(error)}`);
  const [members, claims] = await Promise.all([listMembers(session, spec.pool), readClaims(session)]);

  const own = [...claims.values()].find((claim) => claim.launchKey === launchKey);
  if (own) {
    const member = members.find(({ id }) => id === own.instanceId);
    if (!member) throw new DriverError("AlreadyExists", `${own.instanceId} was claimed, and has left the pool`);
    return { member, claim: own };
  }

  // A launch time is in whole seconds, so a start within the second of the last could not be told from it.
  const freeAt = ({ id, startedAt }: Member): number =>
    claims.has(id)
      ? (claims.get(id)?.releasedAt ?? Number.POSITIVE_INFINITY) + config.restSeconds * 1000
      : startedAt + 1000;
  const free = members
    .filter((each) => each.state === "stopped" && freeAt(each) <= session.now() && (zones?.includes(each.zone) ?? true))
    .sort((a, b) => freeAt(a) - freeAt(b) || a.id.localeCompare(b.id));
  for (const member of free) {
    const turn = (claims.get(member.id)?.turn ?? 0) + 1;
    const wanted = { instanceId: member.id, turn, launchKey, claimedAt: session.now(), lastStart: member.startedAt };
    const claim = await tryClaim(session, wanted);
    if (claim.launchKey === launchKey) return { member, claim };
  }
  throw new DriverError(
    "ResourceExhausted",
    `none of the ${members.length} instances of the pool ${spec.pool} is free`,
  );
}

/** Claims and starts stopped EC2 instances, and stops them again. It never makes or terminates one. */
export function createWarmPoolDriver(host: Session["host"]): ProviderDriver<Spec> {
  return {
    specSchema,
    readLagSeconds: READ_LAG_MS / 1000,
    // A stopped instance has its user data already, so a class with a bootstrap is refused rather than ignored.
    maxUserDataBytes: 0,

    async createMachine(request, context) {
      const session = { ...context, host };
      const { member, claim } = await claimOne(session, request);
      if (claim.releasedAt !== undefined || hasStarted(member, claim)) return machineOf(member, claim);
      await start(session, member.id).catch((error: DriverError) => {
        // A throttled launch gets a new key. This one holds a claim, so it must be repeated with the same.
        throw error.code === "Aborted" ? new DriverError("Unavailable", error.message) : error;
      });
      return { ...machineOf(member, claim), state: "Pending" };
    },

    async deleteMachine(request, context) {
      const session = { ...context, host };
      const { member, claim } = await lookUp(session, request);
      if (!claim) return { gone: true };
      if (member.state === "running") await stop(session, member.id);
      const isAtRest = member.state === "stopped" && context.now() >= member.startedAt + MIN_TURN_MS;
      if (!isAtRest && member.state !== "terminated") return { gone: false };
      await release(session, claim);
      return { gone: true };
    },

    async getMachineStatus(request, context) {
      const { member, claim } = await lookUp({ ...context, host }, request);
      return machineOf(member, claim);
    },

    async listMachines({ launchKey }, context) {
      const session = { ...context, host };
      const [members, claims] = await Promise.all([listMembers(session), readClaims(session)]);
      return members.flatMap((member) => {
        const claim = claims.get(member.id);
        if (!claim || claim.releasedAt !== undefined || !isVisible(member, claim, context.now())) return [];
        return (launchKey ?? claim.launchKey) === claim.launchKey ? [machineOf(member, claim)] : [];
      });
    },

    getVolumeIDs: async ({ volumes }) =>
      volumes.flatMap((each) => ebsVolume.safeParse(each).data?.csi.volumeHandle ?? []),
  };
}
