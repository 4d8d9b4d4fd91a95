import { type MachineDeployment, MachineDeployments } from "../../api/machine-deployment.ts";
import { ANNOTATION } from "../../api/names.ts";
import { isDeleting, isPaused, nameOf } from "../../loops/shared/objects.ts";
import { iso } from "../../runtime/clock.ts";
import type { Connection } from "../connection.ts";
import { awaitNone, despiteConflicts } from "../polling.ts";
import { getDeployment, type Target } from "../target.ts";
import { CommandFailure, UsageError } from "../usage.ts";
import { readHistory, revisionIn } from "./history.ts";

const WITHDRAWAL_MS = 90_000;

/** As kubectl does: a rollout that would start whenever someone resumes is a surprise. */
async function getRollable(connection: Connection, target: Target): Promise<MachineDeployment> {
  const deployment = await getDeployment(connection, target);
  if (isDeleting(deployment)) throw new UsageError(`${nameOf(deployment)} is being deleted`);
  if (!deployment.spec.paused && !isPaused(deployment)) return deployment;
  const remedy = deployment.spec.paused ? "set spec.paused to false" : `remove its annotation ${ANNOTATION.paused}`;
  throw new UsageError(`${nameOf(deployment)} is paused; ${remedy} first`);
}

/** It names the revision by number: a request for "the one before" would not differ from the last undo's. */
export function undo(
  connection: Connection,
  target: Target,
  toRevision = 0,
): Promise<{ revision: number; changed: boolean }> {
  return despiteConflicts(async () => {
    const deployment = await getRollable(connection, target);
    const history = await readHistory(connection, target);
    const wanted = toRevision
      ? revisionIn(history, toRevision)
      : history.findLast(({ revision }) => revision < (deployment.status.revision ?? 0));
    if (!wanted) throw new UsageError(`${target.name} has no earlier revision`);
    const { revision, current } = wanted;
    if (current) return { revision, changed: false };
    const isSpent = deployment.status.rollback?.revision === revision && !deployment.status.rollback.set;
    const cleared = isSpent ? await withdraw(connection, target, deployment) : deployment;
    await connection.kube.patch(MachineDeployments, cleared, { spec: { rollbackTo: { revision } } });
    return { revision, changed: true };
  });
}

/** A request never applies twice, so Drover must see it gone before the same one can be made again. */
async function withdraw(
  connection: Connection,
  target: Target,
  deployment: MachineDeployment,
): Promise<MachineDeployment> {
  await connection.kube.patch(MachineDeployments, deployment, { spec: { rollbackTo: null } });
  const remembered = await awaitNone(connection.clock, WITHDRAWAL_MS, async () =>
    [await getDeployment(connection, target)].filter(({ status }) => status.rollback),
  );
  if (remembered.length > 0)
    throw new CommandFailure("Drover has not seen that an earlier spec.rollbackTo is gone; run `drover doctor`");
  return getDeployment(connection, target);
}

/** A change to the template ends a rollback's pin, so this rolls onto the class as it is now. */
export async function restart(connection: Connection, target: Target): Promise<string> {
  const restartedAt = iso(connection.clock.now());
  const template = { metadata: { annotations: { [ANNOTATION.restartedAt]: restartedAt } } };
  await connection.kube.patch(
    MachineDeployments,
    await getRollable(connection, target),
    { spec: { template } },
    { unguarded: true },
  );
  return restartedAt;
}
