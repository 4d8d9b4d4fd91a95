import { CONFORMANCE } from "kube-drover/testing";
import { createWarmPoolDriver } from "../../../examples/warm-pool/driver.ts";
import { createAwsDriver } from "../../../lib/drivers/aws/index.ts";
import { awsError, connectionReset, createAws, home, quirksOf } from "../../../sandbox/aws/index.ts";
import { createVirtualClock } from "../../../sandbox/simulation/clock.ts";
import { stockPool } from "../../../sandbox/simulation/topics/providers/pool.ts";
import { baseSpec } from "../aws-driver/harness.ts";

/** The simulated AWS, with reads that lag, as a subject of the conformance suite lacking only its driver. */
function onAws(seed, provider) {
  const clock = createVirtualClock();
  const aws = createAws({ clock, seed, behaviour: { ...quirksOf(seed), readLagMs: 20_000 } });
  let meddle;
  const around = (call, perform) => (meddle ? meddle(call, perform) : perform());
  const meddling = (how) => () => {
    meddle = how;
    return () => (meddle = undefined);
  };
  const providerClient = (Client, place) => aws.clients({ ...place, around })(Client, { maxAttempts: 1 });
  return {
    aws,
    host: { provider, providerClient },
    cluster: home,
    unknownProviderID: "aws:///us-east-1a/i-0123456789abcdef0",
    context: { now: clock.now },
    wait: (ms) => clock.run(ms),
    faults: {
      noCapacity: () => aws.ec2.limitCapacity({}, 0),
      denied: () => aws.authorize(() => false),
      throttled: () => aws.ec2.throttle(),
      unreachable: meddling(() => Promise.reject(awsError("Unavailable", "down", 503))),
      lostReplies: meddling(async ({ action }, perform) => {
        const reply = await perform();
        if (action === "CreateFleet" || action === "StartInstances") throw connectionReset();
        return reply;
      }),
    },
  };
}

export function awsSubject(seed) {
  const subject = onAws(seed, "aws");
  const targetGroups = [{ type: "ARN", arn: subject.aws.ec2.seeded().targetGroupArn }];
  // With target groups, the driver has a lastKnownState.
  return { ...subject, driver: () => createAwsDriver(subject.host), providerSpec: { ...baseSpec, targetGroups } };
}

export async function warmPoolSubject(seed, size = 2) {
  const subject = onAws(seed, "warm-pool");
  const owner = { ...home, name: CONFORMANCE.clusters[0], installation: CONFORMANCE.installation };
  const pool = stockPool(subject.aws, owner, "blue", size);
  await subject.wait(60_000);
  return { ...subject, pool, driver: () => createWarmPoolDriver(subject.host), providerSpec: { pool: "blue" } };
}
