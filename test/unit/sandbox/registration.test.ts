import { rootCertificates } from "node:tls";
import { describe, expect, it } from "vitest";
import { renderUserData } from "../../../lib/bootstrap/index.ts";
import { nodeFor } from "../../../sandbox/kubelet/registration.ts";

const host = {
  providerID: "aws:///us-east-1b/i-1",
  kubeletVersion: "v1.34.1",
  type: "c7g.2xlarge",
  region: "us-east-1",
  zone: "us-east-1b",
  privateIp: "10.0.0.7",
  privateDnsName: "ip-10-0-0-7.ec2.internal",
  userData: "",
};

describe("the Node that an instance registers", () => {
  it("describes the instance, and is Ready", () => {
    expect(nodeFor(host, 1500)).toMatchObject({
      metadata: {
        name: host.privateDnsName,
        labels: { "kubernetes.io/arch": "arm64", "topology.kubernetes.io/zone": "us-east-1b" },
      },
      spec: { providerID: host.providerID },
      status: {
        allocatable: { cpu: "8", memory: `${14_996 * 1024}Ki`, pods: "110" },
        conditions: expect.arrayContaining([
          expect.objectContaining({ type: "Ready", status: "True", lastTransitionTime: "1970-01-01T00:00:01Z" }),
        ]),
      },
    });
  });

  it.each([
    ["AL2023", undefined],
    ["AL2023", "#!/bin/sh\necho hello"],
    ["Bottlerocket", undefined],
    ["Kubeadm", undefined],
    ["Kubeadm", "#cloud-config\npackages: [jq]"],
  ])("has the labels and taints of %s user data, with the user's %j", (type, userData) => {
    const node = {
      labels: { pool: "gpu", "example.com/on": "true", empty: "" },
      taints: [
        { key: "bare", effect: "NoExecute" },
        { key: "example.com/gpu", value: "yes", effect: "NoSchedule" },
      ],
    };
    const rendered = renderUserData({
      bootstrap: { type, userData },
      cluster: { name: "demo", endpoint: "https://api.test", ca: rootCertificates[0], serviceCIDR: "10.100.0.0/16" },
      token: "abcdef.0123456789abcdef",
      providerIDCommand: "echo id",
      node,
    });

    const registered = nodeFor({ ...host, userData: rendered }, 0);

    expect(registered.metadata.labels).toMatchObject(node.labels);
    expect(registered.spec.taints).toEqual(node.taints);
  });

  it("reads the kubelet's flags in a custom script", () => {
    const userData =
      "#!/bin/sh\r\nbootstrap.sh --kubelet-extra-args '--node-labels=a=b --register-with-taints=c:NoSchedule'";
    expect(nodeFor({ ...host, userData }, 0)).toMatchObject({
      metadata: { labels: { a: "b" } },
      spec: { taints: [{ key: "c", effect: "NoSchedule" }] },
    });
  });

  it.each([
    ["#!/bin/sh\nkubelet --cloud-provider=external", true],
    ["#!/bin/sh\nkubelet --cloud-provider external --cloud-provider=''", false],
    ["nodeRegistration: {kubeletExtraArgs: [{name: cloud-provider, value: external}]}", true],
    ["nodeRegistration: {kubeletExtraArgs: [{name: cloud-provider, value: ''}]}", false],
    ['[settings.kubernetes]\nauthentication-mode = "tls"', true],
    ['[settings.kubernetes]\nauthentication-mode = "tls"\ncloud-provider = ""', false],
    ["", false],
  ])("with the user data %j, waits for a cloud controller: %s", (userData, waits) => {
    const { metadata, spec, status } = nodeFor({ ...host, userData }, 0);
    const taint = { key: "node.cloudprovider.kubernetes.io/uninitialized", value: "true", effect: "NoSchedule" };
    expect(spec.taints).toEqual(waits ? [taint] : undefined);
    expect("topology.kubernetes.io/zone" in metadata.labels).toBe(!waits);
    expect(status.addresses.some(({ type }) => type === "InternalIP")).toBe(!waits);
  });

  it("does not exist for the image that never joins, or with a label that a kubelet refuses", () => {
    expect(nodeFor({ ...host, kubeletVersion: undefined }, 0)).toBeUndefined();
    expect(nodeFor({ ...host, userData: "--node-labels=node-role.kubernetes.io/worker=" }, 0)).toBeUndefined();
  });
});
