import { GetParametersByPathCommand, SSMClient } from "@aws-sdk/client-ssm";
import { type Cluster, clusterEntry } from "../api/cluster.ts";
import { ONLY } from "../api/records/kind.ts";
import { type Member, Rosters } from "../api/records/roster.ts";
import { withDeadline } from "../primitives/clock.ts";
import { AccessError, type Host, type Place } from "../runtime/host.ts";
import type { FleetStore } from "../runtime/store.ts";
import { createCache, lazy } from "./cache.ts";
import { describeError, ONE_ATTEMPT, persist } from "./calls.ts";
import { createParameterReader, NAMES_PER_CALL } from "./parameters.ts";
import type { Platform } from "./platform.ts";
import { CLUSTER_NAME, ENV, required } from "./settings.ts";

/** How long a pause or a removal may take to reach a warm function. */
export const REGISTRY_CACHE_MS = 30_000;

/** What a parameter held. An unreadable one is remembered too, so that it is not fetched hot. */
type Entry = Cluster | AccessError | undefined;

interface Page {
  clusters: Cluster[];
  next?: string;
}

/** A warning waits no longer than this for the fleet store. */
const ROSTER_MS = 300;

const sharesAccount = (cluster: Place, places: Place[]): boolean =>
  places.some(({ account }) => account === cluster.account);
const byName = (a: Cluster, b: Cluster): number => (a.name < b.name ? -1 : 1);

function readEntry(name: string, value = ""): Cluster | AccessError {
  const unreadable = (why: string) => new AccessError(`the registry's entry for ${name} ${why}; deploy Drover again`);
  let json: unknown;
  try {
    json = JSON.parse(value);
  } catch {
    return unreadable("is not JSON");
  }
  const { data, error } = clusterEntry.safeParse(json);
  if (!data) return unreadable(`has a bad field: ${error.issues[0]?.path.join(".")}`);
  return data.name === name ? data : unreadable("names another cluster");
}

/**
 * The spare places of a call refresh other clusters that this process has met: a warm process makes one call per ten
 * clusters per cache period, and a cold one never waits for the whole list.
 */
export function createRegistry(
  platform: Platform,
  store: FleetStore,
): Pick<Host, "cluster" | "clusters" | "clustersOf"> {
  const ssm = lazy(() => platform.awsClient(SSMClient, ONE_ATTEMPT));
  const path = required(platform.env, ENV.registryPath);
  const entries = createCache<Entry>(platform.clock, REGISTRY_CACHE_MS);
  const listing = createCache<Cluster[]>(platform.clock, REGISTRY_CACHE_MS);
  const firstPage = createCache<Page>(platform.clock, REGISTRY_CACHE_MS);
  const roster = createCache<Member[]>(platform.clock, REGISTRY_CACHE_MS);
  const met = new Set<string>();
  const read = createParameterReader(platform, ssm, path, (hasRoom) => {
    for (const name of met) {
      if (!hasRoom()) break;
      // Nobody waits for these, and a failure has evicted itself.
      if (!entries.has(name)) lookUp(name).catch(() => {});
    }
  });

  function lookUp(name: string): Promise<Entry> {
    return entries.get(name, async () => {
      const value = await read(name);
      if (value === undefined) met.delete(name);
      else met.add(name);
      return value === undefined ? undefined : readEntry(name, value);
    });
  }

  async function readPage(NextToken?: string): Promise<Page> {
    const input = { Path: path, MaxResults: NAMES_PER_CALL, NextToken };
    const page = await persist(platform, () => ssm().send(new GetParametersByPathCommand(input)));
    const clusters: Cluster[] = [];
    for (const { Name = "", Value } of page.Parameters ?? []) {
      const name = Name.slice(path.length + 1);
      const entry = readEntry(name, Value);
      entries.forget(name);
      await entries.get(name, async () => entry);
      if (entry instanceof AccessError) {
        platform.log.error("unreadable registry entry", { cluster: name, error: describeError(entry) });
        platform.metrics.count("StepErrors", 1);
      } else clusters.push(entry);
    }
    return { clusters: clusters.sort(byName), next: page.NextToken };
  }

  async function list(): Promise<Cluster[]> {
    const pages = [await readPage()];
    for (let next = pages[0]?.next; next; next = pages.at(-1)?.next) pages.push(await readPage(next));
    return pages.flatMap(({ clusters }) => clusters).sort(byName);
  }
  const clusters = (): Promise<Cluster[]> => listing.get(path, list);

  const readRoster = (): Promise<Member[]> =>
    withDeadline(platform.clock, ROSTER_MS, () => store.get(Rosters, ONLY, { cached: true })).then(
      (stored) => stored?.value.clusters ?? [],
      () => [],
    );

  /** A large registry takes fifty calls in a row to list. So the fleet store says which entries to read, if it can. */
  async function candidatesIn(places: Place[]): Promise<Entry[]> {
    const first = await firstPage.get(path, readPage);
    if (!first.next) return first.clusters;
    const members = (await roster.get(ONLY, readRoster)).filter((member) => sharesAccount(member, places));
    const isWhole = places.every((at) =>
      members.some((each) => each.account === at.account && each.region === at.region),
    );
    return isWhole ? Promise.all(members.map(({ name }) => lookUp(name))) : clusters();
  }

  return {
    clusters,
    clustersOf: async (places) =>
      (await candidatesIn(places)).flatMap((entry) =>
        entry && !(entry instanceof AccessError) && sharesAccount(entry, places) ? [entry] : [],
      ),
    async cluster(name) {
      // A name may come from a stranger's tag, and one that SSM refuses would fail the lookups beside it.
      if (!CLUSTER_NAME.test(name)) return undefined;
      const entry = await lookUp(name);
      if (entry instanceof AccessError) throw entry;
      return entry;
    },
  };
}
