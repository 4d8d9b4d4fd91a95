import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { run, saved } from "./support.ts";

const policy = readFileSync("examples/disruption-policy.yaml", "utf8");
const AMOUNT = "spec.budgets[0].machines: is not valid; write a whole number without quotes, or a percentage";

it.each([
  ["the example", policy],
  ["a policy with no spec", policy.slice(0, policy.indexOf("spec:"))],
])("accepts %s", async (_, content) => {
  expect(await run("validate", saved(content))).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/valid, 1 resource$/),
    stderr: "",
  });
});

it.each([
  ["name: cluster", "name: default", "the name must be cluster"],
  ["kind: DisruptionPolicy", "kind: DisruptionsPolicy", 'did you mean "DisruptionPolicy"?'],
  ["MaxAge", "Drifted", "13:17: spec.budgets[1].reasons[0]: is not an allowed value; use one of Rollout, Upgrade"],
  ["25%", '"10"', `9:7: ${AMOUNT}`],
  ["25%", "150%", `9:7: ${AMOUNT}`],
  ["25%", "0.25", "spec.budgets[0].machines: is not valid; write a whole number or a percentage"],
  ["machines: 25%\n     ", "", "spec.budgets[0].machines: is missing"],
  ["machines: 25%", "machine: 25%", '9:7: spec.budgets[0].machine: unknown field; did you mean "machines"?'],
  ["zones: 1", "zones: 0", "10:7: spec.budgets[0].zones: is too small; the least is 1"],
  ["0 9 * * mon-fri", "9:00", "15:11: spec.budgets[1].during[0].schedule: is not valid; write five cron fields"],
  ["0 9 * *", "0 25 * *", "14:7: spec.budgets[1].during: never opens; correct during[0] (0 25 * * mon-fri"],
  ["America/New_York", "New_York", "14:7: spec.budgets[1].during: never opens; correct during[0] (0 9"],
  ["podSurge: Auto", "podSurge: off", "spec.podSurge: is not an allowed value; use one of Auto, Never"],
])("with %j as %j, names the one mistake and its line", async (before, after, expected) => {
  const { code, stderr } = await run("validate", saved(policy.replace(before, after)));
  expect([code, stderr.split("\n")]).toEqual([2, [expect.stringContaining(expected)]]);
});

it.each([
  [/ {6}during:.*York\n/s, "", "12:7: spec.budgets[1].machines: is 0 at all times, which stops MaxAge, ReturnToSpot"],
  ["25%", "0%", "9:7: spec.budgets[0].machines: is 0 at all times, which stops every planned disruption for good"],
  ["8h", "0s", "15:11: spec.budgets[1].during[0]: lasts no time"],
])("with %s as %j, only warns", async (before, after, expected) => {
  const { code, stderr } = await run("validate", saved(policy.replace(before, after)));
  expect([code, stderr.split("\n")]).toEqual([0, [expect.stringContaining(expected)]]);
  expect(stderr).toMatch(/^warning: /);
});
