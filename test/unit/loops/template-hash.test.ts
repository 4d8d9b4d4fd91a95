import { expect, test } from "vitest";
import { machineTemplate } from "../../../lib/api/machine.ts";
import { newSetName, templateHashOf } from "../../../lib/model/deployment/revisions.ts";

const snapshot = {
  provider: "aws",
  providerSpec: { image: "ami-00000000000000001", instanceTypes: ["m6i.large", "m5.large"], instanceProfile: "nodes" },
  bootstrap: { type: "AL2023" },
  resolved: { zones: ["us-east-1a"], image: { id: "ami-00000000000000001" } },
};
const hash = ({ metadata, spec, ...changes } = {}) =>
  templateHashOf(machineTemplate.parse({ metadata, spec: { classRef: { name: "general" }, ...spec } }), {
    ...snapshot,
    ...changes,
  });
const fromSecret = { type: "Custom", userDataSecretRef: { name: "setup", key: "userData" } };

// Clusters have stored these. A change to any of them would replace every machine when Drover is upgraded.
test.for([
  ["a plain class", {}, "f41150bdd0"],
  ["a zone", { spec: { failureDomain: "us-east-1a" } }, "72c0bc5bb8"],
  ["user data", { bootstrap: { type: "Custom", userData: "#!/bin/sh\necho é\n" } }, "b42c2dd0e8"],
  ["a Secret", { bootstrap: fromSecret, userDataSecret: "drover-user-data-0123456789" }, "3346f20af9"],
  ["a restart", { metadata: { annotations: { "drover.io/restarted-at": "2026-01-05T00:00:00Z" } } }, "f8ea8e87f9"],
  ["a cluster", { bootstrap: { type: "Kubeadm", cluster: { endpoint: "https://api.example.com" } } }, "0fae7aa414"],
])("the hash of %s is pinned", ([, changes, pinned]) => {
  expect(hash(changes)).toBe(pinned);
});

test("the name of a set is pinned", () => {
  expect(newSetName({ metadata: { name: "workers" }, spec: {} }, hash(), "ami-00000000000000001", [])).toBe(
    "workers-7c28ab0e73",
  );
});

test.for([
  ["labels", { metadata: { labels: { a: "b" } }, spec: { nodeTemplate: { labels: { a: "b" } } } }],
  ["taints", { spec: { nodeTemplate: { taints: [{ key: "a", effect: "NoSchedule" }] } } }],
  ["timeouts", { spec: { drainTimeout: "1m", healthTimeout: "1m", creationTimeout: "1m" } }],
  ["the class's name", { spec: { classRef: { name: "renamed" } } }],
  ["what the class resolves to", { resolved: { zones: ["us-east-1b"] } }],
  ["the order of keys", { providerSpec: Object.fromEntries(Object.entries(snapshot.providerSpec).reverse()) }],
])("the hash ignores %s", ([, changes]) => {
  expect(hash(changes)).toBe(hash());
});
