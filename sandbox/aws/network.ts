import { TAG } from "../../lib/api/names.ts";
import { keyOf } from "./cloud.ts";
import { isGone } from "./ec2/life-cycle.ts";
import { type RouteTable, type SecurityGroup, VPC_CIDR } from "./ec2/region.ts";
import type { Balancing, Elb } from "./elb/state.ts";
import { createRandom } from "./random.ts";
import type { Place } from "./types.ts";

/** A route to an instance, as `drover sandbox state` prints it. */
export interface RouteState {
  table: string;
  destination: string;
  instance: string | undefined;
  state: string;
}

export interface LoadBalancerState {
  name: string;
  cluster: string | undefined;
  /** `namespace/name`. */
  service: string | undefined;
  scheme: string;
  hostname: string;
  listeners: { port: number; protocol: string; nodePort: number; targets: string[] }[];
}

/** What a person does to the VPC, and the truth about it. The records are live. */
export interface Network {
  /** Tags the subnets and the nodes' security group as the cluster's, and gives it a route table. */
  tagFor(place: Place, cluster: string): RouteTable;
  addRouteTable(place: Place, tags: Record<string, string>): RouteTable;
  routeTables(place: Place): RouteTable[];
  securityGroups(place: Place): SecurityGroup[];
  balancing(place: Place): Balancing;
  routes(): RouteState[];
  loadBalancers(): LoadBalancerState[];
}

export function createNetwork(elb: Elb): Network {
  const { life, regionOf } = elb;

  function addRouteTable(place: Place, tags: Record<string, string>): RouteTable {
    const { routeTables } = regionOf(place);
    const id = `rtb-0${createRandom(routeTables.length, keyOf(place, "route table")).hex(16)}`;
    const routes = new Map([
      [VPC_CIDR, { target: "local", visibleAt: 0 }],
      ["0.0.0.0/0", { target: "igw-0a1b2c3d", visibleAt: 0 }],
    ]);
    const table = { id, tags, routes };
    routeTables.push(table);
    return table;
  }

  function isTarget([id, until]: [string, number]): boolean {
    const instance = life.all.get(id)?.instance;
    return until === Infinity && instance !== undefined && !isGone(instance);
  }

  return {
    addRouteTable,
    tagFor(place, cluster) {
      const { subnets, securityGroups, securityGroupId } = regionOf(place);
      const tags = { [`kubernetes.io/cluster/${cluster}`]: "shared" };
      for (const each of [...subnets, securityGroups.get(securityGroupId)])
        if (each) each.tags = { ...each.tags, ...tags };
      return addRouteTable(place, tags);
    },
    routeTables: (place) => regionOf(place).routeTables,
    securityGroups: (place) => [...regionOf(place).securityGroups.values()],
    balancing: elb.at,
    routes: () =>
      [...elb.regions.values()]
        .flatMap(({ routeTables }) => routeTables)
        .flatMap(({ id, routes }) =>
          [...routes]
            .filter(([, { target }]) => target.startsWith("i-"))
            .map(([destination, { target }]) => {
              const state = life.all.get(target)?.instance.state === "running" ? "active" : "blackhole";
              return { table: id, destination, instance: target, state };
            }),
        ),
    loadBalancers: () =>
      [...elb.places.values()]
        .flatMap(({ balancers }) => [...balancers.values()])
        .map(({ name, tags, scheme, hostname, listeners }) => ({
          name,
          cluster: tags[TAG.cluster],
          service: tags["drover.io/service"],
          scheme,
          hostname,
          listeners: listeners.map(({ port, protocol, group }) => {
            const targets = [...group.members].filter(isTarget).map(([id]) => id);
            return { port, protocol, nodePort: group.port, targets };
          }),
        })),
  };
}
