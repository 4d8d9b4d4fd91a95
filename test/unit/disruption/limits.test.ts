import { expect, test } from "vitest";
import { limitsIn } from "../../../lib/disruption/limits.ts";

test("a pool's replacements that have yet to join do not raise the default budget", () => {
  const limitWith = (joined) => {
    const machines = Array.from({ length: 11 }, (_, i) => ({ status: i < joined ? { joinedAt: "2026-01-05" } : {} }));
    return limitsIn({ now: 0 }, [{ pool: {}, replicas: 11, surge: 2, unavailable: 0, machines }])("Rollout").machines;
  };
  expect([limitWith(10), limitWith(11)]).toEqual([1, 2]);
});
