const WARNINGS = ["EC2 Spot Instance Interruption Warning", "EC2 Capacity Reservation Instance Interruption Warning"];
const CHANGES = [
  "EC2 Instance State-change Notification",
  "EC2 Instance Rebalance Recommendation",
  "AWS Health Event",
  "EC2 Command Invocation Status-change Notification",
];

const source = ["aws.ec2", "aws.health", "aws.ssm"];

/** Each field belongs to one type of event, and lets the other types pass by being absent. */
const detail = {
  state: ["stopping", "stopped", "shutting-down", "terminated", { exists: false }],
  service: ["EC2", { exists: false }],
  status: ["Success", "Failed", "TimedOut", "Cancelled", { exists: false }],
};

/** What leaves a cluster's account. */
export const FORWARDED = { source, "detail-type": [...WARNINGS, ...CHANGES], detail };

/** By the queue that gets them: a warning never waits behind state changes. */
export const EVENT_QUEUES = {
  warnings: { source: ["aws.ec2"], "detail-type": WARNINGS },
  changes: { source, "detail-type": CHANGES, detail },
};
