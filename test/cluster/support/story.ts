import { expect } from "vitest";
import { app, hostOf, instanceOf, isLive, nameOf, podsReady, settled } from "./fleet.ts";
import { eventually } from "./polling.ts";

/** From the applied example on: three nodes with pods, a spot warning, and nothing left of the warned machine. */
export async function expectStory(sandbox, cluster) {
  const machines = await settled(cluster, "workers", 3);
  await cluster.kubectl(["wait", "--for=condition=Ready", "--timeout=120s", "machinedeployment/workers"]);
  await cluster.apply(app("workers", 6));
  const pods = await podsReady(cluster, "workers", 6);
  const warned = hostOf(pods, machines);
  const evicted = pods.filter((pod) => pod.spec.nodeName === warned.status.nodeRef.name);

  await sandbox.run("interrupt", nameOf(warned));

  const after = await settled(cluster, "workers", 3, { without: [warned] });
  const podsAfter = await podsReady(cluster, "workers", 6);
  expect(podsAfter.filter((pod) => evicted.map(nameOf).includes(nameOf(pod)))).toEqual([]);
  expect(after.filter((machine) => machines.map(nameOf).includes(nameOf(machine)))).toHaveLength(2);

  const state = await eventually(async () => {
    const now = await sandbox.state();
    expect(now.instances.find(({ id }) => id === instanceOf(warned)).state).toBe("terminated");
    return now;
  });
  expect(state.instances).toHaveLength(4);
  const live = state.instances.filter(isLive).map(({ id }) => id);
  expect(live.sort()).toEqual(after.map(instanceOf).sort());
  expect(state.calls.TerminateInstances).toBeGreaterThan(0);
  expect(state.invocations["aws-events"]).toBeGreaterThan(0);
  expect(state.deadLetters).toBe(0);
}
