import pMap from "p-map";
import { writeStatus } from "../../actions/status.ts";
import { type MachinePool, MachinePools } from "../../api/machine-pool.ts";
import type { KubeError } from "../../kube/errors.ts";
import { conditionOf, type Explanation, finding, observed } from "../../model/conditions.ts";
import { nameOf } from "../../model/objects.ts";
import type { HeadroomDecision } from "../../model/provision/headroom.ts";
import { headroomKey } from "../../model/provision/misses.ts";
import type { Step } from "../../runtime/step.ts";

/** On a pool, and only ever False: while something keeps it from buying what it should. */
const PROVISIONING = "Provisioning";

export const isHindered = (pool: MachinePool): boolean => conditionOf(pool, PROVISIONING) !== undefined;

async function report(step: Step, pool: MachinePool, cause: Explanation | undefined): Promise<void> {
  const before = conditionOf(pool, PROVISIONING);
  if (before?.reason === cause?.reason && before?.message === cause?.message) return;
  const others = (pool.status.conditions ?? []).filter(({ type }) => type !== PROVISIONING);
  const findings = cause ? [finding(PROVISIONING, false, cause.reason, cause.message)] : [];
  const { conditions: own = [] } = observed(pool, findings, step.now());
  await writeStatus(step, MachinePools, pool, { ...pool.status, conditions: [...others, ...own] });
}

export async function reportForbidden(step: Step, pools: MachinePool[], { explanation }: KubeError): Promise<void> {
  // Several reads may be refused, and which is first must not rewrite the condition.
  const silent = pools.filter((pool) => conditionOf(pool, PROVISIONING)?.reason !== "Forbidden");
  const message = `nothing is bought: ${explanation}; apply the output of \`drover manifests\``;
  await pMap(silent, (pool) => report(step, pool, { reason: "Forbidden", message }));
}

export async function reportHeadroom(step: Step, pools: MachinePool[], headroom: HeadroomDecision): Promise<void> {
  function causeOf(pool: MachinePool): Explanation | undefined {
    const obstacle = headroom.unplaced.find(({ headroomOf }) => headroomOf === nameOf(pool))?.pools[0];
    const miss = headroom.backedOff.has(nameOf(pool)) && headroom.misses[headroomKey(nameOf(pool))];
    const why = miss ? `Machine ${miss.machine} was bought for it, and does not hold it` : obstacle?.message;
    return why ? { reason: "HeadroomShort", message: `its headroom is not all there: ${why}` } : undefined;
  }
  await pMap(pools, (pool) => report(step, pool, causeOf(pool)));
}
