import type { Resources } from "../api/offerings.ts";
import { resourcesOf } from "../api/quantity.ts";
import type { Container, SchedulingSpec } from "../kube/scheduling.ts";

/** Resource by resource. One that is absent counts as none. */
export function combine(a: Resources, b: Resources, how: (a: number, b: number) => number): Resources {
  const both = { ...a, ...b };
  for (const name in both) both[name] = how(a[name] ?? 0, b[name] ?? 0);
  return both;
}

export const plus = (a: Resources, b: Resources, times = 1): Resources => combine(a, b, (x, y) => x + y * times);

export const isSidecar = ({ restartPolicy }: Container): boolean => restartPolicy === "Always";

// In a template, the API server has not yet made limits the default of requests.
const requestedBy = ({ resources }: Container): Resources =>
  resourcesOf({ ...resources?.limits, ...resources?.requests });

/** What the scheduler sets aside for a pod, with its slot as `pods`. */
export function requestsOf(spec: SchedulingSpec): Resources {
  let sidecars: Resources = {};
  let starting: Resources = {};
  for (const container of spec.initContainers ?? []) {
    const together = plus(sidecars, requestedBy(container));
    starting = combine(starting, together, Math.max);
    if (isSidecar(container)) sidecars = together;
  }
  const running = spec.containers.reduce((total, container) => plus(total, requestedBy(container)), sidecars);
  const requests = {
    ...resourcesOf(spec.resources?.limits),
    ...combine(starting, running, Math.max),
    ...resourcesOf(spec.resources?.requests),
  };
  return plus(requests, { ...resourcesOf(spec.overhead), pods: 1 });
}
