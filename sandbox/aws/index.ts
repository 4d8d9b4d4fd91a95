import { clientsOf, type Endpoint } from "./client.ts";
import { createCloud, enrol, home, keyOf, type Operations } from "./cloud.ts";
import { createClusterAccess } from "./cluster-access.ts";
import { createCommands } from "./commands/index.ts";
import { createControls } from "./ec2/controls.ts";
import { createEc2 } from "./ec2/ec2.ts";
import { fleetOperations } from "./ec2/fleets.ts";
import { instanceOperations } from "./ec2/instances.ts";
import { launchTemplateOperations } from "./ec2/launch-templates.ts";
import { pricingOperations, spotPriceOperations } from "./ec2/prices.ts";
import { reservationOperations } from "./ec2/reservations.ts";
import { resourceOperations } from "./ec2/resources.ts";
import { routeOperations } from "./ec2/routes.ts";
import { securityGroupOperations } from "./ec2/security-groups.ts";
import { listenerOperations } from "./elb/listeners.ts";
import { loadBalancerOperations } from "./elb/load-balancers.ts";
import { createElb, tagOperations } from "./elb/state.ts";
import { targetGroupOperations } from "./elb/target-groups.ts";
import { AwsError, awsError, connectionReset, NotSimulated } from "./errors.ts";
import { createBuses } from "./events/buses.ts";
import { createIdentities } from "./identities.ts";
import { createNetwork } from "./network.ts";
import { createParameters } from "./parameters.ts";
import { createQueues } from "./sqs/service.ts";
import { createTables } from "./tables.ts";
import type { AnsweredCall, AwsCall, AwsOptions, SimulatedAws } from "./types.ts";

export { type Behaviour, defaultBehaviour, type Mishaps, noMishaps, type Quirks, quirksOf } from "./behaviour.ts";
export { home } from "./cloud.ts";
export { type Catalog, instanceTypes } from "./ec2/catalog.ts";
export { imageParameter, images } from "./ec2/images.ts";
export { awsError, connectionReset } from "./errors.ts";
export * from "./types.ts";

function denial({ service, action, caller }: AwsCall): Error {
  const message = `${caller.roleArn} is not authorized to perform ${service}:${action}`;
  if (service === "ec2") return awsError("UnauthorizedOperation", message, 403);
  const speaksQuery = ["sts", "iam", "sqs", "elasticloadbalancing"].includes(service);
  return speaksQuery ? awsError("AccessDenied", message, 403) : awsError("AccessDeniedException", message);
}

/** AWS in memory, for any number of accounts and regions. It uses no time but the clock's, and no chance but the seed's. */
export function createAws(options: AwsOptions): SimulatedAws {
  const cloud = createCloud(options);
  const { clock, faults } = cloud;
  const identities = createIdentities(cloud);
  const { sqs, ...queues } = createQueues(cloud);
  const { events, ...buses } = createBuses(cloud, queues.queue);
  const { eks, secretsmanager, ...access } = createClusterAccess();
  const ec2 = createEc2(cloud, buses.emit, identities.profileRole);
  const { ssm, putParameter, parameter } = createParameters(cloud, ec2.images);
  const { dynamodb, ...tables } = createTables(cloud);
  const elb = createElb(ec2);
  const network = createNetwork(elb);
  const controls = createControls(ec2);
  const { operations: commandOperations, commands } = createCommands(ec2);
  const services: Record<string, Operations> = {
    ec2: {
      ...instanceOperations(ec2),
      ...resourceOperations(ec2),
      ...launchTemplateOperations(ec2),
      ...fleetOperations(ec2),
      ...routeOperations(ec2),
      ...securityGroupOperations(ec2),
      ...spotPriceOperations(ec2),
      ...reservationOperations(ec2),
    },
    pricing: pricingOperations(ec2),
    elasticloadbalancing: {
      ...targetGroupOperations(elb),
      ...loadBalancerOperations(elb),
      ...listenerOperations(elb),
      ...tagOperations(elb),
    },
    sts: identities.sts,
    iam: identities.iam,
    sqs,
    dynamodb,
    events,
    ssm: { ...ssm, ...commandOperations },
    eks,
    secretsmanager,
  };

  const listeners = new Set<(call: AnsweredCall) => void>();
  const guards = new Set<(call: AwsCall) => boolean>();
  const calls: Record<string, number> = {};
  const unsupported = new Set<string>();
  const answeredTokens = new Set<string>();

  function carryOut(call: AwsCall, hops: number): Pick<AnsweredCall, "output" | "error"> {
    try {
      const operation = services[call.service]?.[call.action];
      if (!operation) throw new NotSimulated("the command is unknown");
      if (call.service === "ec2") ec2.limits.admit(call);
      for (const allows of guards) if (!allows(call)) throw denial(call);
      return { output: operation(call.input, call.caller, hops) };
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      if (!(error instanceof AwsError)) {
        error.message = `${call.service}:${call.action} is not simulated like this: ${error.message}`;
        unsupported.add(error.message);
      }
      return { error };
    }
  }

  function losesReply({ action, input, caller }: AwsCall): boolean {
    if (action !== "CreateFleet") return false;
    const token = keyOf(caller, Reflect.get(input, "ClientToken"));
    const isFirst = !answeredTokens.has(token);
    answeredTokens.add(token);
    return isFirst && faults.has("lose-launch-replies");
  }

  const endpoint: Endpoint = {
    clock,
    identities,
    random: cloud.random("clients"),
    behaviour: cloud.behaviour,
    answer(call, hops) {
      calls[call.action] = (calls[call.action] ?? 0) + 1;
      const outcome = carryOut(call, hops);
      const answered = { ...call, ...outcome, at: clock.now() };
      for (const listener of listeners) listener(answered);
      if (!outcome.output) throw outcome.error;
      if (losesReply(call)) throw connectionReset();
      return outcome.output;
    },
  };

  return {
    ...queues,
    ...buses,
    ...tables,
    ...access,
    clock,
    behaviour: cloud.behaviour,
    ec2: controls,
    network,
    commands,
    putParameter,
    parameter,
    putRole: identities.putRole,
    putInstanceProfile: identities.putInstanceProfile,
    credentialsOf: (account) => identities.credentialsOf(account, undefined),
    eksTokenCaller: identities.eksTokenCaller,
    clients: (clientOptions) => clientsOf(endpoint, clientOptions),
    client: (Client, { account, region } = home) => clientsOf(endpoint, { account, region })(Client),
    onCall: (listener) => enrol(listeners, listener),
    authorize: (allows) => enrol(guards, allows),
    setFault: (fault, on) => void (on ? faults.add(fault) : faults.delete(fault)),
    hasFault: (fault) => faults.has(fault),
    state: () => ({
      instances: controls
        .instances()
        .map(({ id, cluster, state, image, type, zone, capacityType, launchedAt, tags }) => ({
          id,
          cluster,
          state,
          image,
          type,
          zone,
          capacityType,
          launchedAt,
          tags: { ...tags },
        })),
      routes: network.routes(),
      loadBalancers: network.loadBalancers(),
      calls: { ...calls },
    }),
    unsupported: () => [...unsupported],
    close: cloud.close,
  };
}
