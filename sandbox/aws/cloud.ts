import type * as z from "zod";
import { compiled } from "../../lib/api/compiled.ts";
import type { Clock } from "../../lib/primitives/clock.ts";
import { type Behaviour, defaultBehaviour } from "./behaviour.ts";
import { type Catalog, instanceTypes } from "./ec2/catalog.ts";
import { NotSimulated } from "./errors.ts";
import type { Caller, Place } from "./instance.ts";
import { createRandom, type Random } from "./random.ts";
import type { AwsOptions, Fault } from "./types.ts";

export const home: Place = { account: "111111111111", region: "us-east-1" };

export const keyOf = (place: Place, name = ""): string => `${place.account}/${place.region}/${name}`;

export const isIn = (place: Place, scope: Partial<Place>): boolean =>
  (scope.account ?? place.account) === place.account && (scope.region ?? place.region) === place.region;

/** What all the services share. */
export interface Cloud {
  clock: Clock;
  behaviour: Behaviour;
  faults: Set<Fault>;
  catalog: Catalog;
  random(stream: string): Random;
}

const longestTimerMs = 2 ** 31 - 1;

/** A clock whose timers can all be cancelled at once, and that sets none after that. */
export function closableClock(clock: Clock): Clock & { close(): void } {
  const pending = new Set<() => void>();
  let closed = false;
  function after(ms: number, callback: () => void): () => void {
    if (closed) return () => {};
    let cancelRest: (() => void) | undefined;
    const cancel = clock.after(Math.min(ms, longestTimerMs), () => {
      pending.delete(cancel);
      if (ms > longestTimerMs) cancelRest = after(ms - longestTimerMs, callback);
      else callback();
    });
    pending.add(cancel);
    return () => {
      if (pending.delete(cancel)) cancel();
      cancelRest?.();
    };
  }
  return {
    now: () => clock.now(),
    after,
    close() {
      closed = true;
      for (const cancel of pending) cancel();
      pending.clear();
    },
  };
}

export function createCloud(options: AwsOptions): Cloud & { close(): void } {
  const clock = closableClock(options.clock);
  return {
    clock,
    behaviour: { ...defaultBehaviour, ...options.behaviour },
    faults: new Set(),
    catalog: options.catalog ?? instanceTypes,
    random: (stream) => createRandom(options.seed ?? 1, stream),
    close: clock.close,
  };
}

/** Adds a member to a set, and returns what takes it out. */
export function enrol<Member>(members: Set<Member>, member: Member): () => void {
  members.add(member);
  return () => void members.delete(member);
}

export type Operation = (input: object, caller: Caller, hops: number) => object;
export type Operations = Record<string, Operation>;

/** The schema holds the parameters and values that are simulated. AWS's own limits belong in `answer`. */
export function operation<Input>(
  schema: z.ZodType<Input>,
  answer: (input: Input, caller: Caller, hops: number) => object,
): Operation {
  return (input, caller, hops) => {
    const parsed = compiled(schema).safeParse(input);
    if (parsed.success) return answer(parsed.data, caller, hops);
    throw new NotSimulated(parsed.error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`).join("; "));
  };
}

/** A reply without the SDK's `$metadata`, which the client adds. */
export type Reply<Output> = Omit<Output, "$metadata">;
