import { expect, it } from "vitest";
import { readCatalog } from "../../../sandbox/command/catalog.ts";
import { nodeFor } from "../../../sandbox/kubelet/registration.ts";
import { saved } from "../cli/support.ts";

const plain = [
  "type,arch,vcpu,memory_mib,gpus,enis,ipv4_per_eni,max_pods,alloc_cpu_milli,alloc_memory_mib,on_demand_usd,spot_usd_estimate,note",
  "q1.large,arm64,2,4096,0,3,10,17,1500,3000,0.125,0.05,a",
  "q2.huge,amd64,64,65536,2,8,30,,,,1.006,,b",
].join("\n");

it("gives EC2 its types and prices, and Nodes their allocatable", () => {
  const catalog = readCatalog(saved(plain));
  expect([...catalog.values()]).toMatchObject([
    { name: "q1.large", architecture: "arm64", price: 0.125, spotPrice: 0.05 },
    { name: "q2.huge", architecture: "x86_64", price: 1.006, spotPrice: undefined },
  ]);
  const userData = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig";
  const [listed, unlisted] = [...catalog.values()].map(
    (type) => nodeFor({ kubeletVersion: "v1", userData, hardware: { type } }, 0).status.allocatable,
  );
  expect(listed).toMatchObject({ cpu: "1500m", memory: "3072000Ki", pods: "17" });
  expect(unlisted).toMatchObject({ cpu: "63770m", pods: "234", "nvidia.com/gpu": "2" });
});

it.each([
  ["a byte order mark, CRLF and blank lines", `\uFEFF${plain.replaceAll("\n", "\r\n\r\n")}`],
  ["semicolons and decimal commas", plain.replaceAll(",", ";").replace(/(\d)\.(\d)/g, "$1,$2")],
  ["a title, quotes and capitals", `Prices, July\n${plain.toUpperCase().replace(/[^,\n]+/g, '"$&"')}`],
])("reads a file with %s", (_, text) => {
  expect(readCatalog(saved(text))).toEqual(readCatalog(saved(plain)));
});

it.each([
  [plain.replace("4096", "4 GiB"), /line 2: memory_mib must be a whole number.*"4 GiB"/],
  [plain.replace("65536", "65.536"), /line 3: memory_mib must be a whole number/],
  [plain.replace("0.125", ""), /line 2: on_demand_usd is empty/],
  [plain.replace("q2.huge", "q1.large"), /line 3: q1.large is listed twice/],
  [plain.replace("enis", "nics"), /has no column enis/],
  [plain.replace(",b", ""), /is not CSV.*line 3/],
  [plain.split("\n")[0], /lists no instance type/],
  ["", /has no header/],
])("names the mistake in a file: %#", (text, message) => {
  expect(() => readCatalog(saved(text))).toThrow(message);
});
