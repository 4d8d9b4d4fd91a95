import type { Topic } from "../topic.ts";
import { checkBudget, checkCommands, upgradeDifferences } from "./invariants.ts";
import { upgradeScenarios } from "./scenarios.ts";
import { upgradeSchedule } from "./schedule.ts";

export const upgrades: Topic = {
  scenarios: upgradeScenarios,
  schedule: upgradeSchedule,
  differences: upgradeDifferences,
  watch(observer) {
    checkCommands(observer);
    checkBudget(observer);
  },
};
