import assert from "node:assert/strict";
import type { MachineRequest } from "../contract.ts";
import { about, type Check, errorOf, idsOf, type Tenant } from "./bench.ts";

async function removes(own: Tenant, how: string, request: MachineRequest, forgetful = false): Promise<void> {
  const error = await errorOf(own.remove(request, { forgetful }));
  assert.ok(!error, `with ${how}, the delete failed: ${error?.message}`);
  assert.deepEqual(idsOf(await own.live()), [], `with ${how}, the delete left the instance`);
}

/** Drover stores what a driver hands back, but it may die first, and an orphan has no Machine to store it on. */
export const stateChecks: Record<string, Check> = {
  async "lastKnownState: it is text, and is understood when it comes back"({ own }) {
    const instance = await own.launch();
    assert.match(typeof instance.lastKnownState, /string|undefined/, "lastKnownState must be text");
    await removes(own, "the state that the driver last gave", about(instance));
  },

  async "lastKnownState: an older one does no harm"({ own }) {
    await removes(own, "the state from its creation", about(await own.launch()), true);
  },

  async "lastKnownState: a listed instance has what its creation gave"({ own }) {
    const { lastKnownState } = await own.launch();
    const [listed] = await own.live();
    const why = "after a lost reply, a Machine gets its state from listMachines, which gave none";
    assert.ok(lastKnownState === undefined || listed?.lastKnownState !== undefined, why);
    if (listed) await removes(own, "the state from listMachines", about(listed));
  },

  async "lastKnownState: an instance can be seen and deleted without it"({ own }) {
    const { providerID } = await own.launch();
    const error = await errorOf(own.status({ providerID }));
    assert.ok(!error, `with no state, getMachineStatus failed: ${error?.message}`);
    await removes(own, "no state", { providerID }, true);
  },
};
