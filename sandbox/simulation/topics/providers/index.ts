import { handler } from "../../../../examples/warm-pool/handler.ts";
import { isPooled } from "../../invariants/observer.ts";
import type { Topic } from "../topic.ts";
import { WARM_POOL } from "./pool.ts";
import { providerScenarios } from "./scenarios.ts";
import { providerSchedule } from "./schedule.ts";

export const providers: Topic = {
  scenarios: providerScenarios,
  schedule: providerSchedule,
  handlers: { [WARM_POOL]: handler.on },
  watch({ aws, cluster, violate }) {
    aws.ec2.onInstance((change, instance) => {
      if (instance.cluster !== cluster.name || !isPooled(instance)) return;
      // A kubelet that hung does not hang across a stop.
      if (change === "stopped") cluster.recover(instance);
      if (change === "terminated" && typeof instance.ended?.by === "object") {
        violate("termination", `${instance.id} belongs to a warm pool, and was terminated`);
      }
    });
  },
};
