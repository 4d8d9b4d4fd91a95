import type { Topic } from "../topic.ts";

export const controlPlane: Topic = { scenarios: {} };
