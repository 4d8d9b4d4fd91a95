import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { bootstrapTokenSecret, newBootstrapToken } from "../../lib/bootstrap/index.ts";
import { createAwsDriver } from "../../lib/drivers/aws/index.ts";
import { httpsTransport } from "../../lib/kube/https.ts";
import { kubeadmPath } from "../../sandbox/tools/index.ts";
import { joinConfiguration, render } from "../unit/bootstrap/fixtures.ts";
import { boot } from "../unit/bootstrap/host.ts";
import { eventually, startBareControlPlane, toolOrSkip, tools } from "./support/index.ts";

const kubeadm = await toolOrSkip(kubeadmPath);

describe.skipIf(!tools)("a bootstrap token", () => {
  let plane: Awaited<ReturnType<typeof startBareControlPlane>>;
  beforeAll(async () => {
    plane = await startBareControlPlane({ controllers: false });
  });
  afterAll(() => plane?.stop());

  async function whoIs(token) {
    const transport = httpsTransport({ server: plane.server, ca: plane.ca, token: async () => token });
    const { status, body } = await transport.request({
      method: "POST",
      path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
      contentType: "application/json",
      body: JSON.stringify({ apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" }),
    });
    transport.close();
    return status === 201 ? JSON.parse(body).status.userInfo : status;
  }

  it("authenticates into kubeadm's group, until it expires", async () => {
    const [expired, fresh] = [newBootstrapToken(randomBytes), newBootstrapToken(randomBytes)];
    await plane.apply(
      bootstrapTokenSecret(expired, Date.now() - 1000),
      bootstrapTokenSecret(fresh, Date.now() + 3_600_000),
    );

    await eventually(async () =>
      expect(await whoIs(fresh)).toMatchObject({
        username: `system:bootstrap:${fresh.slice(0, 6)}`,
        groups: expect.arrayContaining(["system:bootstrappers:kubeadm:default-node-token"]),
      }),
    );
    expect(await whoIs(expired)).toBe(401);
  });
});

describe.skipIf(!kubeadm)("kubeadm config validate", () => {
  const { providerIDCommand } = createAwsDriver({});

  function validate(userData) {
    const folder = mkdtempSync(join(tmpdir(), "drover-kubeadm-"));
    const file = join(folder, "join.yaml");
    writeFileSync(file, boot(render("Kubeadm", userData, { providerIDCommand })).joined);
    const { status, stderr } = spawnSync(kubeadm, ["config", "validate", "--config", file], { encoding: "utf8" });
    rmSync(folder, { recursive: true });
    return { status, stderr };
  }

  // A named socket keeps kubeadm from probing this host for container runtimes.
  const registration = "nodeRegistration:\n  name: a\n  criSocket: unix:///nonexistent/containerd.sock\n";
  const controlPlane = `controlPlane:\n  certificateKey: ${"ab".repeat(32)}\n  localAPIEndpoint: {advertiseAddress: 10.0.0.5}\n`;

  it.each([
    ["a worker", registration],
    [
      "a worker with its own flags",
      `${registration}  kubeletExtraArgs: [{name: max-pods, value: "20"}]\ntimeouts: {discovery: 2m}`,
    ],
    ["a control-plane node", registration + controlPlane],
  ])("accepts the configuration of %s", (_, users) => {
    const { status, stderr } = validate(joinConfiguration(users));
    expect(status, stderr).toBe(0);
  });

  it("is a check that can fail", () => {
    expect(validate(joinConfiguration(`${registration}misspelt: 1`))).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("misspelt"),
    });
  });
});
