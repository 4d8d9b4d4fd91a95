import { createAwsDriver } from "../../../lib/drivers/aws/index.ts";
import { createAws, home, images } from "../../../sandbox/aws/index.ts";
import { createVirtualClock } from "../../../sandbox/simulation/clock.ts";

const discovered = [{ type: "Filters", filters: [{ name: "tag:drover.io/discovery", values: ["nodes"] }] }];

export const baseSpec = {
  image: images.first,
  instanceTypes: ["m6i.large", "m5.large"],
  instanceProfile: "nodes",
  subnets: discovered,
  securityGroups: discovered,
};

export const clusterNamed = (name, more = {}) => ({
  name,
  ...home,
  access: {},
  providers: [{ name: "aws" }],
  paused: false,
  ...more,
});

export const tagsOf = (cluster, more = {}) => ({
  "drover.io/installation": "drover",
  "drover.io/cluster": cluster,
  "drover.io/provider": "aws",
  ...more,
});

/** The real driver on the simulated AWS. Unless `behaviour` says otherwise, reads do not lag and nothing takes time. */
export function setUp(behaviour = {}) {
  const clock = createVirtualClock();
  const aws = createAws({ clock, behaviour: { readLagMs: 0, pendingMs: 0, emptyPages: false, ...behaviour } });
  const calls = [];
  const tampering = new Map();
  const around = (call, perform) => {
    calls.push(call);
    return (tampering.get(call.action) ?? perform)(perform);
  };
  const logs = [];
  const write = (message, fields) => logs.push({ message, ...fields });
  const log = { debug: write, info: write, warn: write, error: write };
  const host = {
    providerClient: (Client, { account, region }) =>
      aws.clients({ account, region, around })(Client, { maxAttempts: 1 }),
  };
  const contextOf = (cluster) => ({
    installation: "drover",
    cluster,
    now: clock.now,
    signal: new AbortController().signal,
    log,
  });
  const context = contextOf(clusterNamed("demo", { access: { eks: { name: "demo-eks" } } }));
  const driver = createAwsDriver(host);
  let launches = 0;

  async function classOf(fields = {}, bootstrapType = "AL2023") {
    const spec = driver.specSchema.parse({ ...baseSpec, ...fields });
    const kubernetesVersion = async () => "v1.34.1-eks-0123456";
    return { spec, resolved: await driver.resolveClass({ spec, bootstrapType, kubernetesVersion }, context) };
  }

  return {
    aws,
    clock,
    host,
    log,
    logs,
    driver,
    context,
    contextOf,
    calls,
    classOf,
    seeded: aws.ec2.seeded(),
    /** Stands in for an action. The function is given the real one to call. */
    tamper: (action, answer) => tampering.set(action, answer),
    fail: (action, error) => tampering.set(action, () => Promise.reject(error)),
    /** The actions since it was last asked. */
    actions: () => calls.splice(0).map(({ action }) => action),
    lastInput: (action) => calls.findLast((call) => call.action === action).input,
    async requestFor(fields = {}, more = {}) {
      const request = { ...(await classOf(fields)), launchKey: `launch-${++launches}`, count: 1, ...more };
      calls.length = 0;
      return request;
    },
  };
}
