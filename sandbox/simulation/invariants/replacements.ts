import { Cron } from "croner";
import type { KubeObject } from "../../../lib/api/common.ts";
import { millisOf } from "../../../lib/api/duration.ts";
import type { Machine } from "../../../lib/api/machine.ts";
import type { MachineDeployment } from "../../../lib/api/machine-deployment.ts";
import { ANNOTATION, instanceIdOf, LABEL } from "../../../lib/api/names.ts";
import { share } from "./limits.ts";
import type { Write } from "./observer.ts";
import { isDoomedOnRecord, isHealthy, isUp, type Observer, onWrite } from "./observer.ts";

type Spec = Pick<MachineDeployment["spec"], "remediation" | "maintenanceWindows"> & { replicas?: number };

interface Sickness {
  since?: number;
  /** The last spell that has ended. */
  last?: { ms: number; endedAt: number };
}

/**
 * A machine is replaced only for a reason that is true, and within the limits for that reason. This is checked at the
 * write that records the decision, against all that the deciding step may have read.
 */
export function checkReplacements({ aws, cluster, now, staleMs, violate }: Observer): void {
  const sickness = new Map<string, Sickness>();
  const specs = new Map<string, { spec: Spec; until: number }[]>();
  const instanceOf = ({ spec }: Machine) => aws.ec2.instance(instanceIdOf(spec.providerID ?? ""));

  function examine(machine: Machine): void {
    const record = sickness.get(machine.metadata.uid) ?? {};
    sickness.set(machine.metadata.uid, record);
    if (!isHealthy(machine, cluster.nodeOf(machine))) record.since ??= now();
    else if (record.since !== undefined)
      Object.assign(record, { since: undefined, last: { ms: now() - record.since, endedAt: now() } });
  }
  onWrite(cluster, "machines", ({ object }) => examine(object));
  onWrite(cluster, "nodes", ({ object }) => {
    const machine = cluster.machines.list().find(({ spec }) => spec.providerID === object.spec.providerID);
    if (machine) examine(machine);
  });
  function noteSpec({ object: { metadata, spec }, before }: Write<KubeObject & { spec: Spec }>): void {
    if (metadata.generation === before?.metadata.generation) return;
    const earlier = (specs.get(metadata.uid) ?? []).map((each) => ({ ...each, until: Math.min(each.until, now()) }));
    specs.set(metadata.uid, [...earlier, { spec, until: Number.POSITIVE_INFINITY }]);
  }
  onWrite(cluster, "deployments", noteSpec);
  onWrite(cluster, "pools", noteSpec);

  function wasSickLongEnough(machine: Machine): boolean {
    const { since, last } = sickness.get(machine.metadata.uid) ?? {};
    const { healthTimeout, unhealthyConditions = [] } = machine.spec;
    // Kubernetes rounds the time of a transition down to the second.
    const timeoutMs =
      Math.min(
        ...[{ timeout: healthTimeout }, ...unhealthyConditions].map(({ timeout }) =>
          millisOf(timeout ?? healthTimeout),
        ),
      ) - 1000;
    const isStill = since !== undefined && now() - since >= timeoutMs;
    return isStill || (last !== undefined && last.ms >= timeoutMs && now() - last.endedAt <= staleMs);
  }

  function repairProblem(
    machine: Machine,
    fleet: Machine[],
    recent: Spec[],
    alsoReserved: number,
    leaving: string[] = [],
  ): string | undefined {
    if (!wasSickLongEnough(machine)) return "though it was not unhealthy for its timeout";
    const most = (limit: "maxUnhealthy" | "maxInFlight"): number =>
      Math.max(
        ...recent.map(({ remediation, replicas = fleet.length }) => share(remediation[limit], replicas, Math.ceil)),
      );
    const staying = fleet.filter(
      (each) => !each.metadata.deletionTimestamp && !leaving.includes(each.metadata.uid) && !isDoomedOnRecord(each),
    );
    const unhealthy = staying.filter(
      ({ metadata, status }) => status.joinedAt && (sickness.get(metadata.uid)?.since ?? now()) < now() - staleMs,
    );
    const isUnlimited = recent.some(
      ({ remediation, replicas = fleet.length }) => share(remediation.maxUnhealthy, replicas, Math.ceil) >= replicas,
    );
    if (unhealthy.length > most("maxUnhealthy") && !isUnlimited)
      return `while ${unhealthy.length} machines were unhealthy`;
    const underWay = staying.filter(
      (each) =>
        each.metadata.annotations?.[ANNOTATION.replaceReason] === "Unhealthy" &&
        !each.status.joinedAt &&
        !cluster.nodeOf(each),
    );
    return underWay.length + alsoReserved >= most("maxInFlight") ? "beyond maxInFlight" : undefined;
  }

  const isInWindow = ({ maintenanceWindows = [] }: Spec): boolean =>
    maintenanceWindows.length === 0 ||
    maintenanceWindows.some(({ schedule, duration, timeZone }) => {
      const opening = new Cron(schedule, { timezone: timeZone }).nextRun(
        new Date(now() - millisOf(duration) - staleMs),
      );
      return opening !== null && opening.getTime() <= now();
    });

  onWrite(cluster, "sets", ({ object: set, before, byDrover }) => {
    const known = new Set(before?.status.creating?.map(({ name }) => name));
    const decided = (byDrover && set.status.creating?.filter(({ name }) => !known.has(name))) || [];
    const history = specs.get(set.metadata.ownerReferences?.[0]?.uid ?? "") ?? [];
    const recent = history.filter(({ until }) => until >= now() - staleMs).map(({ spec }) => spec);
    let repairs = 0;

    for (const { replaces = "", reason } of decided) {
      const machine = cluster.machines.get(replaces);
      if (!machine?.status.joinedAt || recent.length === 0) continue;
      const fail = (why: string | undefined | false): void =>
        void (why && violate("remediation", `${replaces} was replaced as ${reason} ${why}`));
      const instance = instanceOf(machine);
      if (reason === "Dead") fail(isUp(instance) && !instance?.ended && "while its instance runs");
      if (reason === "MaxAge" || reason === "ReturnToSpot") fail(!recent.some(isInWindow) && "outside its windows");
      if (reason === "Unhealthy") {
        const key = machine.metadata.labels?.[LABEL.deployment] ? LABEL.deployment : LABEL.pool;
        const fleet = cluster.machines
          .list()
          .filter(({ metadata }) => metadata.labels?.[key] === machine.metadata.labels?.[key]);
        fail(repairProblem(machine, fleet, recent, repairs++, before?.status.deleting));
      }
    }
  });
}
