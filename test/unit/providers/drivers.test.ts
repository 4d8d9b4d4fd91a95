import { conformanceChecks } from "kube-drover/testing";
import { describe, expect, it } from "vitest";
import { awsSubject, warmPoolSubject } from "./subjects.ts";

// Each seed is another way that AWS may behave where it is not documented.
describe.each([
  ["the AWS driver", awsSubject, []],
  [
    "the warm pool",
    warmPoolSubject,
    ["createMachines", "retainMachine", "listOfferings"].map((name) => `the driver has no ${name}`),
  ],
])("%s conforms", (_, subjectOf, maySkip) => {
  const suites = [1, 2, 3, 4].map((seed) => conformanceChecks(() => subjectOf(seed)));
  it.each(suites[0].map(({ name }, i) => [name, i]))("%s", async (_, i) => {
    for (const suite of suites) expect([undefined, ...maySkip]).toContain((await suite[i].run()).skipped);
  });
});
