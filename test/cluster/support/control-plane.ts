import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startControlPlane } from "../../../sandbox/control-plane/index.ts";
import { tools } from "./tools.ts";

/**
 * A real control plane with no Drover and no kubelets, in a temporary folder that `stop` removes. It takes `objects`
 * to apply first, and `controllers: false` for etcd and the API server alone.
 */
export async function startBareControlPlane(options = {}) {
  const folder = await mkdtemp(join(tmpdir(), "drover-test-"));
  const plane = await startControlPlane({ name: "test", dir: join(folder, "test"), tools, ...options });
  return {
    ...plane,
    ...kubectlHelpers(plane.kubectl),
    /** For `httpsTransport`. */
    admin: { server: plane.server, ca: plane.ca, token: async () => plane.adminToken },
    drover: { server: plane.server, ca: plane.ca, token: async () => plane.droverToken },
    async stop() {
      await plane.stop();
      await rm(folder, { recursive: true, force: true });
    },
  };
}

export function kubectlHelpers(kubectl) {
  const get = async (...args) => JSON.parse(await kubectl(["get", ...args, "-o", "json"]));
  return {
    kubectl,
    get,
    list: async (...args) => (await get(...args)).items,
    apply: (...items) => kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items })),
    patch: (kind, name, patch) => kubectl(["patch", kind, name, "--type=merge", "-p", JSON.stringify(patch)]),
  };
}
