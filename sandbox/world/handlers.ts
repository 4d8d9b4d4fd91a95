import { createHandler as aws } from "../../functions/aws.ts";
import { createHandler as awsEvents } from "../../functions/aws-events.ts";
import { createHandler as core } from "../../functions/core.ts";
import { createHandler as relay } from "../../functions/relay.ts";
import { createHandler as tick } from "../../functions/tick.ts";
import { createHandler as timer } from "../../functions/timer.ts";
import type { CreateHandler } from "./types.ts";

/** Drover's real functions, by the names that their environments give. */
export const handlers: Record<string, CreateHandler> = { aws, "aws-events": awsEvents, core, relay, tick, timer };
