import type { Topic } from "../topic.ts";

export const upgrades: Topic = { scenarios: {} };
