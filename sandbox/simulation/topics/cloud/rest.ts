import { LABEL, TAG } from "../../../../lib/api/names.ts";
import type { Node, Service } from "../../../../lib/kube/kinds.ts";
import type { Instance } from "../../../aws/instance.ts";
import { exists, FullEvents } from "../../cluster.ts";
import { isReady } from "../../nodes.ts";
import {
  type CloudSite,
  hasTaint,
  instanceOn,
  isMember,
  isPodCidr,
  OUT_OF_SERVICE,
  SCHEME,
  SHUTDOWN,
  standardTag,
  UNINITIALIZED,
} from "./site.ts";

const membersOf = ({ aws, cluster }: CloudSite): [Node, Instance][] =>
  cluster.nodes.list().flatMap((node): [Node, Instance][] => {
    const instance = instanceOn(aws, node);
    return isMember(cluster, instance) ? [[node, instance]] : [];
  });

const tablesOf = ({ aws, cluster }: CloudSite) =>
  aws.network.routeTables(cluster).filter(({ tags }) => standardTag(cluster) in tags);

const isBalanced = ({ spec, metadata }: Service): boolean =>
  spec.type === "LoadBalancer" && spec.loadBalancerClass === "drover.io/nlb" && !metadata.deletionTimestamp;

const sorted = (items: unknown[]): string => [...new Set(items.map(String))].sort().join(", ");

function* nodeDifferences(site: CloudSite): Generator<string> {
  const { cluster, runs, now } = site;
  for (const node of runs("cloud-node") ? cluster.nodes.list() : []) {
    if (hasTaint(node, UNINITIALIZED)) yield `${node.metadata.name} is uninitialized`;
  }
  for (const { id } of site.booting) yield `${id} is starting`;
  for (const [node, instance] of membersOf(site)) {
    const { name } = node.metadata;
    const isDown = instance.state !== "running";
    if (runs("cloud-node-lifecycle") && !exists(instance)) yield `${name} has outlived its instance`;
    for (const [loop, taint] of Object.entries({ "cloud-node-lifecycle": SHUTDOWN, volume: OUT_OF_SERVICE })) {
      if (runs(loop) && hasTaint(node, taint) !== isDown) yield `${name} is ${instance.state}, and ${taint} disagrees`;
    }
    if (!runs("route") || isDown) continue;
    for (const { id, routes } of tablesOf(site)) {
      const route = routes.get(node.spec.podCIDR ?? "");
      if (route?.target !== instance.id || route.visibleAt > now()) yield `${id} shows no route to ${name}`;
    }
    const condition = node.status.conditions?.find(({ type }) => type === "NetworkUnavailable");
    if (instance.sourceDestCheck || condition?.status !== "False") yield `${name}'s network is unavailable`;
  }
}

function* serviceDifferences(site: CloudSite, { metadata, spec, status }: Service): Generator<string> {
  const { aws, cluster, now } = site;
  const isIts = ({ tags }: { tags: Record<string, string> }): boolean =>
    tags[TAG.cluster] === cluster.name && tags["drover.io/service"] === `default/${metadata.name}`;
  const balancer = [...aws.network.balancing(cluster).balancers.values()].find(isIts);
  const groups = aws.network.securityGroups(cluster);
  const own = groups.find(isIts);
  if (
    !balancer ||
    !own ||
    [balancer, own, ...balancer.listeners.map(({ group }) => group)].some((each) => each.visibleAt > now())
  ) {
    return yield `${metadata.name} shows no load balancer`;
  }

  const eligible = membersOf(site).filter(
    ([node]) => node.metadata.labels?.[LABEL.excludeFromLoadBalancers] === undefined,
  );
  const running = eligible.flatMap(([, { state, id }]) => (state === "running" ? id : []));
  const stopped = eligible.flatMap(([, { state, id }]) => (state === "running" ? [] : id));
  const { listeners = [] } = aws.network.loadBalancers().find(({ hostname }) => hostname === balancer.hostname) ?? {};
  const sources = spec.loadBalancerSourceRanges ?? ["0.0.0.0/0"];
  const comparisons: Record<string, [unknown[], unknown[]]> = {
    scheme: [[balancer.scheme], [metadata.annotations?.[SCHEME] ?? "internet-facing"]],
    address: [status.loadBalancer?.ingress?.map(({ hostname }) => hostname) ?? [], [balancer.hostname]],
    listeners: [
      listeners.map((each) => [
        each.protocol,
        each.port,
        each.nodePort,
        sorted(each.targets.filter((id) => !stopped.includes(id))),
      ]),
      spec.ports.map(({ protocol, port, nodePort }) => [protocol, port, nodePort, sorted(running)]),
    ],
    "open ports": [
      own.rules.map(({ protocol, from, source }) => [protocol, from, source]),
      spec.ports.flatMap(({ protocol, port }) => sources.map((source) => [protocol.toLowerCase(), port, source])),
    ],
  };
  const toNodes = groups.flatMap(({ rules }) => rules).filter(({ source }) => source === own.id);
  if (running.length > 0 || toNodes.length > 0) {
    const probed = spec.healthCheckNodePort ?? (spec.ports.some(({ protocol }) => protocol === "UDP") && 10_256);
    comparisons["open node ports"] = [
      toNodes.map(({ protocol, from }) => [protocol, from]),
      [
        ...spec.ports.map(({ protocol, nodePort }) => [protocol.toLowerCase(), nodePort]),
        ...(probed ? [["tcp", probed]] : []),
      ],
    ];
  }
  for (const [what, [has, wants]] of Object.entries(comparisons)) {
    if (sorted(has) !== sorted(wants)) yield `${metadata.name} has the ${what} ${sorted(has)}, not ${sorted(wants)}`;
  }
}

export function* cloudDifferences(site: CloudSite): Generator<string> {
  yield* nodeDifferences(site);
  for (const service of site.runs("service") ? site.services.list() : []) {
    if (isBalanced(service)) yield* serviceDifferences(site, service);
    else if (service.metadata.finalizers?.length) yield `${service.metadata.name} is held by a finalizer`;
  }
}

export function* cloudLeaks(site: CloudSite): Generator<string> {
  const { aws, cluster, runs } = site;
  const needed = membersOf(site).flatMap(([node, instance]) =>
    exists(instance) ? `${node.spec.podCIDR} ${instance.id}` : [],
  );
  for (const { routes } of runs("route") ? tablesOf(site) : []) {
    for (const [cidr, { target }] of routes) {
      const isOurs = isPodCidr(cidr) && isMember(cluster, aws.ec2.instance(target));
      if (isOurs && !needed.includes(`${cidr} ${target}`)) yield `no Node needs the route to ${cidr}`;
    }
  }
  const events = cluster.api.collection(FullEvents, "default").list();
  const reported = events.flatMap(({ reason, involvedObject }) =>
    reason === "InstanceNotFound" ? involvedObject.name : [],
  );
  for (const node of runs("cloud-node-lifecycle") ? cluster.nodes.list() : []) {
    const { account = cluster.account } = instanceOn(aws, node) ?? {};
    const { name } = node.metadata;
    if (account !== cluster.account && !isReady(node) && !reported.includes(name))
      yield `the Node ${name} of another account has not been reported`;
  }
  if (!runs("service")) return;
  const wanted = site.services
    .list()
    .flatMap((service) => (isBalanced(service) ? `default/${service.metadata.name}` : []));
  const { balancers, groups } = aws.network.balancing(cluster);
  const isOurs = ({ tags }: { tags: Record<string, string> }): boolean => tags[TAG.cluster] === cluster.name;
  for (const { name, tags } of [...balancers.values(), ...aws.network.securityGroups(cluster)].filter(isOurs)) {
    if (!wanted.includes(tags["drover.io/service"] ?? "")) yield `no Service needs ${name}`;
  }
  const used = [...balancers.values()].flatMap(({ listeners }) => listeners.map(({ group }) => group));
  for (const group of [...groups.values()].filter(isOurs))
    if (!used.includes(group)) yield `no listener needs ${group.name}`;
}
