import type { Topic } from "../topic.ts";

export const cloud: Topic = { scenarios: {} };
