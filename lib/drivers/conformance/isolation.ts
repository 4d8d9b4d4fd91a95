import assert from "node:assert/strict";
import { NotOwnedError } from "../contract.ts";
import { about, type Check, errorOf, idsOf } from "./bench.ts";

function checksAgainst(who: string, stranger: "otherCluster" | "otherInstallation"): Record<string, Check> {
  return {
    async [`isolation: another ${who} does not list the instance`](bench) {
      const request = await bench.own.request();
      await bench.own.launch(request);
      const seen = [...(await bench[stranger].live()), ...(await bench[stranger].live(request.launchKey))];
      assert.deepEqual(idsOf(seen), [], `listMachines shows another ${who}'s instance, to be collected as an orphan`);
    },

    async [`isolation: another ${who} can neither read nor delete the instance`](bench) {
      const { driver, own } = bench;
      const instance = await own.launch();
      const reading = await errorOf(bench[stranger].status(about(instance)));
      const deleting = await errorOf(driver().deleteMachine(about(instance), bench[stranger].context));
      const running = (await own.live()).filter(({ state }) => state === "Running");
      assert.deepEqual(idsOf(running), idsOf([instance]), `deleteMachine ended another ${who}'s instance`);
      assert.ok(reading instanceof NotOwnedError, "getMachineStatus must throw a NotOwnedError");
      assert.ok(deleting instanceof NotOwnedError, "deleteMachine must throw a NotOwnedError");
    },
  };
}

export const isolationChecks: Record<string, Check> = {
  ...checksAgainst("cluster", "otherCluster"),
  ...checksAgainst("installation", "otherInstallation"),
};
