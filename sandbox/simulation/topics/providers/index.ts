import type { Topic } from "../topic.ts";

export const providers: Topic = { scenarios: {} };
