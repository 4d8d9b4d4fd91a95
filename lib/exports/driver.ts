// kube-drover/driver: all that a provider needs, and all that the AWS driver itself takes from Drover.
export { z } from "zod";
export { ipv4NetworkOf, isCidr } from "../api/cidr.ts";
export { type Cluster, kubernetesNameOf, standardTagOf } from "../api/cluster.ts";
export type { Address, InterruptionKind } from "../api/machine.ts";
export type { CapacityType, ResolvedClass } from "../api/machine-class.ts";
export { instanceIdOf, TAG } from "../api/names.ts";
export { INSTANCE_LABEL, type InstanceType, type Offering, type Resources } from "../api/offerings.ts";
export { CLUSTER_VARIABLE, type ProviderPermissions } from "../config/provider-permissions.ts";
export * from "../drivers/cloud.ts";
export * from "../drivers/context.ts";
export * from "../drivers/contract.ts";
export * from "../drivers/host-commands.ts";
export * from "../drivers/reactions.ts";
export { inBatches, MAX_IDLE_SOCKETS } from "../hosting/calls.ts";
export type { ClientClass } from "../hosting/sessions.ts";
export { digest } from "../primitives/digest.ts";
export { AccessError } from "../runtime/host.ts";
export * from "./handler.ts";
