import { once } from "node:events";
import { createServer } from "node:http";
import { afterEach, expect, it, onTestFinished, vi } from "vitest";
import { createHost } from "../../../lib/hosting/host.ts";
import { livePlatform } from "../../../lib/hosting/live.ts";

const env = { DROVER_INSTALLATION: "prod", DROVER_FUNCTION: "core", DROVER_REGISTRY_PATH: "/r" };
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

function printedBy(act) {
  const write = vi.fn(() => true);
  for (const stream of [process.stdout, process.stderr]) vi.spyOn(stream, "write").mockImplementation(write);
  act(livePlatform(env));
  return write.mock.calls.map(([line]) => JSON.parse(line));
}

it("logs JSON lines with their fields at the top, from the level that is set", () => {
  const lines = printedBy(({ log }) => {
    log.debug("hidden");
    log.warn("step failed", { cluster: "demo", name: "workers" });
  });
  expect(lines).toMatchObject([
    { level: "WARN", message: "step failed", function: "core", cluster: "demo", name: "workers" },
  ]);
});

it("prints an invocation's sums once, with the installation as their only dimension", () => {
  const lines = printedBy(({ metrics }) => {
    metrics.count("StepErrors", 1);
    metrics.count("StepErrors", 2);
    metrics.flush();
    metrics.flush();
  });
  expect(lines).toMatchObject([
    {
      StepErrors: 3,
      service: "prod",
      _aws: { CloudWatchMetrics: [{ Namespace: "Drover", Dimensions: [["service"]] }] },
    },
  ]);
});

it("calls AWS_ENDPOINT_URL, and gets over a socket that has died", async () => {
  const targets = [];
  const server = createServer((request, response) => {
    if (targets.push(request.headers["x-amz-target"]) === 1) request.socket.destroy();
    else response.end('{"Parameters":[]}');
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  vi.stubEnv("AWS_ENDPOINT_URL", `http://127.0.0.1:${server.address().port}`);

  expect(await createHost(livePlatform(env)).cluster("demo")).toBeUndefined();
  expect(targets).toEqual(["AmazonSSM.GetParameters", "AmazonSSM.GetParameters"]);
});
