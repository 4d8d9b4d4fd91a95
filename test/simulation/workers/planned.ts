import { Events } from "../../../lib/kube/kinds.ts";

/** A cluster without the `disruption` loop, in which a test writes that loop's records. */
export const byHand = {
  clusters: [{ name: "demo", loops: "class,deployment,set,launch,machine,inventory" }],
};

/** Records a planned disruption, or with `null` removes it, and lets Drover answer. */
export async function plan({ sim, cluster }, { metadata }, record) {
  const text = record && JSON.stringify({ since: new Date(sim.now()).toISOString(), ...record });
  cluster.machines.patch(metadata.name, { metadata: { annotations: { "drover.io/disruption": text } } });
  await sim.run("4s");
}

/** The reason and message of each Event of a disruption, on a Machine and on its Node. */
export function toldOf(cluster, { metadata, status }) {
  const about = (events, name) =>
    events
      .filter(
        ({ involvedObject, reason }) =>
          involvedObject.name === name && /^Disruption|^DrainStarted|^MachineRemoved/.test(reason),
      )
      .map(({ reason, message }) => [reason, message]);
  const ofNodes = cluster.api.collection({ ...Events, schema: { parse: (event) => event } }, "default").list();
  return { machine: about(cluster.events(), metadata.name), node: about(ofNodes, status.nodeRef.name) };
}
