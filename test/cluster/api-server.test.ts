import { beforeAll, describe } from "vitest";
import { manifestsFor } from "../../lib/cli/manifests.ts";
import { httpsTransport } from "../../lib/kube/https.ts";
import { apiServerContract } from "../simulation/support/api-contract.ts";
import { startBareControlPlane, tools } from "./support/index.ts";

import { schemaRules } from "./support/schemas.ts";

describe.skipIf(!tools)("the real API server", () => {
  const transports = {};
  beforeAll(async () => {
    const plane = await startBareControlPlane({ objects: manifestsFor({}) });
    // The pod collector would delete the suite's pods if their Node did not exist.
    await plane.apply({ apiVersion: "v1", kind: "Node", metadata: { name: "host" } });
    Object.assign(transports, { admin: httpsTransport(plane.admin), drover: httpsTransport(plane.drover) });
    return async () => {
      for (const transport of Object.values(transports)) transport.close();
      await plane.stop();
    };
  });

  apiServerContract(() => transports);
  schemaRules(() => transports.admin);
});
